/* Where the caller's frame is, at each instruction of a prologue and of the gate's own paths. */
#pragma once

#include "user/arch/instruction.h"

/* All zeros at a function's entry. */
struct frame_row {
	uint32_t depth;			  /* of the stack pointer, below the return address */
	uint32_t saved[REGISTER_R15 + 1]; /* the depth at which a register was pushed; or 0 */
};

/* For a step that moves the stack pointer by a known amount, if at all. */
static inline void row_take_step(struct frame_row *row, const struct instruction *step)
{
	if (step->sp_effect == SP_MOVED)
		row->depth -= step->sp_offset;
	if (register_set(step->pushes) & CALLEE_SAVED && !row->saved[step->pushes])
		row->saved[step->pushes] = row->depth;
}

/* After the first COUNT of STEPS. */
static inline struct frame_row row_after(const struct instruction *steps, size_t count)
{
	struct frame_row row = { 0 };

	for (size_t i = 0; i < count; i++)
		row_take_step(&row, &steps[i]);
	return row;
}
