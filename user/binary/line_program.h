/* Running a DWARF line program, which says what line each piece of a unit's code came from.
 *
 * The program is a list of sequences, one for each section of the object file. A linker that drops
 * or folds a section leaves its sequence behind, at addresses that other code has. libdw sorts all
 * rows of a unit into one table, where they can no longer be told apart. This keeps them apart. */
#pragma once

#include "user/binary/elf_file.h"

/* A line, and the index of its file in the unit's list. */
struct line {
	uint32_t file, number;
};

/* The code from START to END, all of one line. */
struct line_row {
	uint64_t start, end;
	struct line line;
	uint64_t sequence_start;
	struct line opening; /* the line of the sequence's first row */
};

typedef void row_visitor(void *context, const struct line_row *row);

/* Visits the rows of the program at the start of TABLE, in the sequences that begin in CODE. False
 * if it is corrupt. */
bool line_program_run(struct cursor table, struct span code, row_visitor *visit, void *context);
