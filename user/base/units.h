/* Parsing sizes, times and counts as people type them, and formatting them as people read them. A
 * parser returns false unless all of its text is one value that fits in 63 bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Parses a size such as "64M", "64m", "64MiB", "64 MB", "1.5G", or a plain number of bytes. All
 * units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* Parses a time such as "500ms", "5s", "2m", "1h" or "1d". A number without a unit is multiplied by
 * BARE_UNIT, which is in nanoseconds. */
bool parse_time(const char *text, uint64_t bare_unit, uint64_t *nanoseconds);

/* Parses a number that consists of decimal digits alone. */
bool parse_count(const char *text, uint64_t *count);

/* A formatted number. It is returned by value, so that several can be used in one printf(). */
struct figure {
	char text[32];
};

/* As by printf(). What does not fit is cut off. */
__attribute__((format(printf, 1, 2))) struct figure format_figure(const char *format, ...);

struct figure format_size(uint64_t bytes);	 /* "3.5 MiB" */
struct figure format_change(int64_t bytes);	 /* "+3.5 MiB" */
struct figure format_count(uint64_t count);	 /* "1,234" */
struct figure format_time(uint64_t nanoseconds); /* "2 min 5 s" */
