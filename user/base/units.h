/* Parsing sizes, times and counts as people type them, and formatting them as people read them. A
 * parser returns false unless all of its text is one value that fits in 63 bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "64M", "64m", "64MiB", "64 MB", "1.5G" or bytes. All units are binary. */
bool parse_size(const char *text, uint64_t *bytes);

/* "500ms", "5s", "2m", "1h", "1d", or a number of BARE_UNIT nanoseconds. */
bool parse_time(const char *text, uint64_t bare_unit, uint64_t *nanoseconds);

/* Decimal digits alone. */
bool parse_count(const char *text, uint64_t *count);

/* Returned by value, so that several can stand in one printf. */
struct figure {
	char text[32];
};

/* As by printf(). What does not fit is cut off. */
__attribute__((format(printf, 1, 2))) struct figure format_figure(const char *format, ...);

struct figure format_size(uint64_t bytes);	 /* "3.5 MiB" */
struct figure format_change(int64_t bytes);	 /* "+3.5 MiB" */
struct figure format_count(uint64_t count);	 /* "1,234" */
struct figure format_time(uint64_t nanoseconds); /* "2 min 5 s" */
