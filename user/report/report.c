#include "user/report/report.h"

const struct format formats[] = {
	{ "text", ".txt", text_write, FORMAT_COMPARES },
	{ "json", ".json", json_write, FORMAT_COMPARES },
	{ "folded", ".folded", folded_write, FORMAT_WHOLE | FORMAT_COMPARES },
	{ "pprof", ".pb.gz", pprof_write, FORMAT_WHOLE | FORMAT_BINARY | FORMAT_COMPARES },
	{ "massif", ".massif", massif_write, FORMAT_WHOLE },
	{ "html", ".html", html_write, FORMAT_WHOLE },
	{ .name = NULL },
};
