/* Text that came from a target, made safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A copy that is valid UTF-8, with control characters, those that set the direction of writing, and
 * invalid bytes written as \xNN. */
char *text_printable(const char *text);

/* In a terminal's columns, of which a character takes none, one or two. TEXT is valid UTF-8. */
size_t text_width(const char *text);

struct text_extent {
	size_t bytes, columns;
};

/* As much of TEXT as fits in COLUMNS. */
struct text_extent text_fit(const char *text, size_t columns);

/* As much of TEXT, which is valid UTF-8, as fits in SIZE bytes with no character cut. */
void text_copy(char *to, size_t size, const char *text);

/* Reports ask this of every frame many times, and the first byte nearly always settles it. */
static inline bool starts_with(const char *text, const char *start)
{
	for (; *start; text++, start++)
		if (*text != *start)
			return false;
	return true;
}

/* What follows the last slash. */
const char *path_name(const char *path);

/* STARTS ends with NULL. TEXT may be NULL, and then starts with nothing. */
bool starts_with_any(const char *text, const char *const *starts);
/* The same for whole names. */
bool is_among(const char *name, const char *const *names);
