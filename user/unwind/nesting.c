#include "user/unwind/nesting.h"

#include "user/allocators/detect.h"
#include "user/base/memory.h"

/* How far after a call the use of its result is looked for. */
#define MAX_INSTRUCTIONS 32

/* From the least to the most that a function makes of a call's result. */
enum result_use { RESULT_DROPPED, RESULT_RETURNED, RESULT_READ };

static enum result_use use_of_result(const struct code_reader *code, uint64_t address, int *budget)
{
	const uint32_t result = REGISTER_BIT(RESULT_REGISTER);
	struct instruction at;

	while (--*budget > 0 && code_decode(code, address, &at)) {
		if (at.reads & result && !at.sets_constant)
			return RESULT_READ;
		if (at.writes & result || at.flow == FLOW_HALT || at.flow == FLOW_JUMP_THROUGH)
			return RESULT_DROPPED;
		if (at.flow == FLOW_RETURN)
			return RESULT_RETURNED;
		if (at.flow == FLOW_BRANCH)
			return MAX(use_of_result(code, at.target, budget),
				   use_of_result(code, address + at.length, budget));
		address = at.flow == FLOW_JUMP ? at.target : address + at.length;
	}
	return RESULT_READ;
}

/* Whether one of the calls that the first COUNT frames are in is a callback: a call through a
 * pointer whose result is dropped, so that it cannot be where the entry gets its block from. */
static bool has_callback(const struct code *frames, size_t count)
{
	bool result_is_needed = true; /* of the frame that is being looked at, by its caller */

	while (count--) {
		SCOPED_ELF Elf *elf = elf_file_open(frames[count].module->fd);
		const struct code_reader code = { .elf = elf };
		uint64_t return_address = frames[count].address + 1;
		struct destination callee;
		int budget = MAX_INSTRUCTIONS;

		if (!elf)
			continue;

		enum result_use use = use_of_result(&code, return_address, &budget);

		if (use != RESULT_RETURNED)
			result_is_needed = use == RESULT_READ;
		if (!result_is_needed && !code_find_named_call(&code, return_address, &callee))
			return true;
	}
	return false;
}

/* FRAME is in code that an entry ends by jumping to. That code may also be called in its own right,
 * and then no entry will report the block. CALLER's call tells which it is. */
static bool was_entered_otherwise(const struct code *frame, const struct code *caller)
{
	SCOPED_ELF Elf *calling = caller->module ? elf_file_open(caller->module->fd) : NULL;
	SCOPED_ELF Elf *called = elf_file_open(frame->module->fd);
	struct destination callee;

	if (!calling || !called ||
	    !code_find_named_call(&(struct code_reader){ .elf = calling }, caller->address + 1,
				  &callee))
		return false;
	if (caller->module != frame->module)
		callee.address = callee.name ? elf_file_export(called, callee.name).address : 0;
	return callee.address &&
	       !spans_hold(&module_allocator(frame->module)->entry_code,
			   code_skip_jumps(&(struct code_reader){ .elf = called }, callee.address));
}

enum nesting nesting_of(const struct code *frames, size_t depth)
{
	for (size_t i = 0; i < MIN(depth, MAX_ALLOCATOR_DEPTH) && frames[i].module; i++) {
		const struct allocator_probes *probes = module_allocator(frames[i].module);

		if (spans_hold(&probes->entry_code, frames[i].address) ||
		    (spans_hold(&probes->shared_calls, frames[i].address) &&
		     (i + 1 == depth || !was_entered_otherwise(&frames[i], &frames[i + 1]))))
			return has_callback(frames, i + 1) ? NESTING_CALLED_BACK
							   : NESTING_IN_ALLOCATOR;
	}
	return NESTING_NONE;
}
