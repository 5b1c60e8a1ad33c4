/* Reading a small text file, and the INI syntax of the daemon's configuration.
 *
 * inih does the parsing. This file sets it up so that a line may have any length and any ending,
 * and so that an indented line does not continue the one above. It adds what inih lacks: quotes,
 * and a call for each section's heading. inih's options are global, so one thread at a time may
 * read a file. */
#pragma once

#include "user/base/error.h"

/* Reads the whole file into *TEXT, which the caller frees. A byte-order mark is dropped, and UTF-16
 * is converted to UTF-8. */
struct error *text_file_read(const char *path, char **text);

/* Cuts the white space from both ends of TEXT, and then a pair of quotes. */
char *text_unwrap(char *text);

/* The caller sets the first four fields, and leaves the rest as zeros. */
struct ini {
	/* The text that is still to be read; it is modified in place, and headings and values point
	 * into it. */
	char *rest;
	struct error *(*on_section)(void *context, const char *heading);
	/* KEY is in lower case, has each _ replaced by -, and is valid only during the call. */
	struct error *(*on_key)(void *context, const char *key, const char *value);
	void *context;

	unsigned line_number; /* of the current entry, or of the error */
	char *line;
	struct error *error;
};

/* Makes a call for each heading and each key, in order, and stops at the first error. */
struct error *ini_read(struct ini *ini);
