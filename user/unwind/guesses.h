/* Rules for frames whose file does not settle them, or that have no file.
 *
 * A wrong rule skips or invents frames, and the walk may still get to a root. So a guess is held
 * against the stack on which its address is first met. How a frame is laid out does not change from
 * one call to the next, so the verdict holds for later stacks too. */
#pragma once

#include "user/unwind/code_sources.h"
#include "user/unwind/saved_stack.h"

struct unknown_frame {
	struct code_sources *sources;
	struct code_map *map;
	struct walk_memory *stack; /* NULL if there is no copy of it; then only the pc is known */
	struct walk_registers at;
	bool interrupted; /* so its pc is no return address */
};

struct guess {
	union rule rule;
	enum verdict_on_guess {
		GUESS_CONFIRMED,
		GUESS_DOUBTED, /* a stack that goes on from here may lack frames, or have false ones
				*/
		GUESS_UNTESTED, /* the copy of the stack did not reach far enough */
	} verdict;
};

struct guess guess_rule(const struct unknown_frame *frame);

/* Whether the code at the frame's pc, as it is now, speaks against leaving it by RULE. */
bool code_contradicts(const struct unknown_frame *frame, union rule rule);

/* Go's runtime switches stacks in functions that keep no frame pointer, and so hide their callers.
 * Returns a pc in the one between the frame and NEXT_PC; 0 if it cannot be told. */
uint64_t find_hidden_caller(const struct unknown_frame *frame, uint64_t next_pc);
