/* Guessing the unwinding rule for a frame that has no call frame information, because its file
 * lacks it or because its code was generated.
 *
 * The guess comes from reading the machine code around the address. A wrong rule skips or invents
 * frames, and the walk may still get to the first function of the thread, so a guess is tested
 * against the copy of the stack on which its address is first met. How a frame is laid out does not
 * change from one call to the next, so the outcome holds for later stacks too. */
#pragma once

#include "user/unwind/code_sources.h"
#include "user/unwind/stack_copy.h"

/* A frame whose rule is wanted, with all that can be read to find it. */
struct unknown_frame {
	struct code_sources *sources;
	struct code_map *map;
	struct walk_memory *stack; /* NULL if there is no copy of it; then only the pc is known */
	struct walk_registers at;
	bool interrupted; /* by a signal or a sample, so its pc is not in a call */
};

static inline struct code_source source_at(const struct unknown_frame *frame, uint64_t pc,
					   size_t reach)
{
	return code_source_find(frame->sources, frame->map, pc, reach);
}

struct guess {
	union rule rule;
	enum confidence {
		GUESS_CONFIRMED,
		GUESS_UNCONFIRMED, /* beyond it, frames may be missing or false */
		GUESS_UNTESTED,	   /* the copy of the stack did not reach far enough */
	} confidence;
};

/* Always gives a rule, however weak the evidence for it is. */
struct guess guess_rule(const struct unknown_frame *frame);

/* Whether the code at the frame's pc, as it is now, suggests that RULE is the wrong way to find the
 * frame's caller. */
bool code_contradicts(const struct unknown_frame *frame, union rule rule);

/* Go's runtime switches stacks in functions that keep no frame pointer, and so hide their callers.
 * Returns a pc in the hidden caller that lies between FRAME and the frame at NEXT_PC, or 0 if that
 * cannot be told. */
uint64_t find_hidden_caller(const struct unknown_frame *frame, uint64_t next_pc);
