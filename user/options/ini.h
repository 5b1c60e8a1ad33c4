/* Small text files as people save them, and the INI syntax.
 *
 * A byte-order mark, UTF-16, any line ending, indentation, quotes, and the case of a key make no
 * difference. inih would not do: it cuts a line at 200 bytes, less than a pod's cgroup can take,
 * and reads an indented key as part of the value above it. */
#pragma once

#include "user/base/error.h"

/* The whole file, as UTF-8 with no byte-order mark. TEXT is to be freed. */
struct error *text_file_read(const char *path, char **text);

/* Cuts the blanks from both ends of TEXT, and then a pair of quotes. */
char *text_unwrap(char *text);

/* A section's heading, or a key with its value. They point into the text. */
struct ini_entry {
	const char *section;
	const char *key; /* in lower case, with dashes between its words */
	const char *value;
};

/* Starts as its text, which it cuts up, and zeros. */
struct ini {
	char *rest;
	unsigned line; /* of the last entry or error */
};

/* After the last, ENTRY has neither a section nor a key. */
struct error *ini_next(struct ini *ini, struct ini_entry *entry);
