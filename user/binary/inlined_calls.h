/* The calls that the compiler inlined into one function, as DWARF describes them.
 *
 * An address within inlined code stands for several frames of source: one for the function
 * itself, and one for each inlined call that holds the address. */
#pragma once

#include "user/binary/dwarf_units.h"

/* Which of a function's inlined calls an address is in, from the outermost. */
struct call_path {
	uint32_t indexes[MAX_INLINE_DEPTH - 1];
	uint32_t length;
};

struct inlined_calls {
	struct unit *unit;
	Dwarf_Die function;
	Dwarf_Die *all; /* each before those that were inlined into it */
	size_t count;
	struct call_range {
		struct span code;
		uint32_t index;
	} * ranges; /* in the same order */
	size_t range_count;
};

struct inlined_calls inlined_calls_read(struct unit *unit, Dwarf_Die *function);
void inlined_calls_deinit(struct inlined_calls *calls);

#define SCOPED_CALLS __attribute__((cleanup(inlined_calls_deinit)))

struct call_path inlined_calls_at(const struct inlined_calls *calls, uint64_t address);

/* Returns the function, file and line of the frame at DEPTH in PATH, where depth 0 is the function
 * itself. LINE is the line of the address. */
struct source inlined_calls_place(const struct inlined_calls *calls, const struct call_path *path,
				  uint32_t depth, struct line line);

/* Answers the lookup's address at INDEX with all the frames. */
void inlined_calls_answer(struct inlined_calls *calls, const struct call_path *path,
			  struct line line, const struct lookup *lookup, size_t index);
