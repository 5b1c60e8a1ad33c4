/* Writing a selection where the command line says: to each file of -w, and to standard output. A
 * trace and allocbpf report both use it.
 *
 * The files come first, as they get all stacks. Standard output gets only the top ones. */
#pragma once

#include "user/options/options.h"

/* Refuses a file that cannot be written, and binary data for a terminal. */
struct error *outputs_check(const struct options *options);

/* Applies the options' criteria, and writes each file. Returns the first failure. */
struct error *outputs_write_files(const struct options *options, struct selection *selection);

/* Comes next: leaves out the rows that standard output does not show. */
void outputs_keep_top(const struct options *options, struct selection *selection);

struct error *outputs_print(const struct options *options, const struct selection *selection);

/* The same in two steps, for a caller that cannot wait. NULL if there is no space for a temporary
 * file. */
FILE *outputs_write_ahead(const struct options *options, const struct selection *selection);

/* *TEMP may be NULL, and becomes that unless the reader stalls. See temp_output_send(). */
struct error *outputs_send(FILE **temp, int timeout);

/* Takes over an error of printing: a reader that has gone is none. */
struct error *outputs_unless_reader_gone(struct error *error);
