/* Writing a selection, the rows to show (profile/selection.h), where the command line says: to each
 * file of -w, and to standard output. A trace and allocbpf report both use it.
 *
 * The files come first, as they get all stacks. Standard output gets only the top ones. */
#pragma once

#include "user/options/options.h"

/* Returns an error if a file of -w cannot be written, or if binary data would go to a terminal. */
struct error *outputs_check(const struct options *options);

/* Applies the options' criteria, and writes each file. Returns the first failure. */
struct error *outputs_write_files(const struct options *options, struct selection *selection);

/* Call this after outputs_write_files(). It leaves out the rows that standard output does not
 * show. */
void outputs_keep_top(const struct options *options, struct selection *selection);

/* Writes the report to standard output, and waits for the reader if need be. */
struct error *outputs_print(const struct options *options, const struct selection *selection);

/* This and outputs_send() do the work of outputs_print() for a caller that cannot wait for the
 * reader. This one writes the report to a temporary file and returns that file, or NULL if there is
 * no space. */
FILE *outputs_write_ahead(const struct options *options, const struct selection *selection);

/* Sends *TEMP, which may be NULL, to standard output. If the reader stalls for TIMEOUT
 * milliseconds, *TEMP is kept for another call. Otherwise it is closed and set to NULL. */
struct error *outputs_send(FILE **temp, int timeout);

/* Returns ERROR, unless it only says that the reader has closed the pipe. In that case it destroys
 * ERROR and returns NULL. */
struct error *outputs_unless_reader_gone(struct error *error);
