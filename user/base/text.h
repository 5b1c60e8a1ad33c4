/* Text that came from a target, made safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A copy that is valid UTF-8, with control characters, those that set the direction of writing, and
 * invalid bytes written as \xNN. */
char *text_printable(const char *text);

/* Returns the width of TEXT in a terminal's columns, of which a character takes none, one or two.
 * TEXT must be valid UTF-8. */
size_t text_width(const char *text);

struct text_extent {
	size_t bytes, columns;
};

/* Measures the longest beginning of TEXT that fits in COLUMNS. */
struct text_extent text_fit(const char *text, size_t columns);

/* Copies as much of TEXT, which must be valid UTF-8, as fits in SIZE bytes with no character
 * cut. */
void text_copy(char *to, size_t size, const char *text);

/* Whether TEXT begins with START. This is inline because reports call it many times for every
 * frame, and the first byte nearly always settles the answer. */
static inline bool starts_with(const char *text, const char *start)
{
	for (; *start; text++, start++)
		if (*text != *start)
			return false;
	return true;
}

/* Returns the part of PATH after its last slash. */
const char *path_name(const char *path);

/* Whether TEXT begins with any of STARTS, a list that ends with NULL. False if TEXT is NULL. */
bool starts_with_any(const char *text, const char *const *starts);
/* The same for whole names. */
bool is_among(const char *name, const char *const *names);
