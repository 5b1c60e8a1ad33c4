#include "user/report/report.h"

const struct format formats[] = {
	{ "text", ".txt", text_write, FORMAT_COMPARES },
	{ "json", ".json", json_write, FORMAT_COMPARES },
	{ .name = NULL },
};
