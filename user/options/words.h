/* Splitting the value of -c into the words of a command, as a shell would, but with no expansion.
 *
 * No library serves: libiberty's buildargv takes a backslash in single quotes for an escape, and
 * wordexp would expand variables and patterns as root. */
#pragma once

/* Returns the words of TEXT, or NULL if a quote is left open. Free the result with freeargv(). */
char **split_words(const char *text);
