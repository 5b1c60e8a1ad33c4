/* The formats that a snapshot can be written in. */
#pragma once

#include "user/profile/snapshot.h"

#include <stdio.h>

struct report_style {
	bool full; /* fold and shorten nothing */
	bool colour;
	unsigned width; /* 0 for no limit */
};

struct format {
	const char *name;
	/* The snapshot is ranked and named. Errors stay in the stream. */
	void (*write)(FILE *stream, const struct snapshot *snapshot,
		      const struct report_style *style);
};

#define FORMAT_COUNT 2

/* The first is the default. */
extern const struct format formats[FORMAT_COUNT];

void text_write(FILE *stream, const struct snapshot *snapshot, const struct report_style *style);
void json_write(FILE *stream, const struct snapshot *snapshot, const struct report_style *style);
