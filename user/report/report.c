#include "user/report/report.h"

const struct format formats[FORMAT_COUNT] = {
	{ "text", text_write },
	{ "json", json_write },
};
