/* Whether some thread may yet run a trampoline or a gate, after the jumps to them have been
 * removed.
 *
 * A thread may stand in such code, or may have been there when a signal came: then the address is
 * on its stack, and it returns there when its handler ends. So this looks at each thread's program
 * counter and stack. Where it cannot tell, as when the stacks are large, the answer is yes.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include "user/gate/gate_list.h"

struct code_in_use {
	const struct process *process;
	struct memory *memory;
	const struct gate_list *list;
	uint64_t *trampolines; /* the addresses of those that are still in the code */
	struct span bounds;    /* a range that covers all those trampolines */
	struct span *writable; /* the mappings that could be stacks */
	size_t trampoline_count, writable_count, searched_bytes;
	/* The answer: whether some thread may yet run a trampoline, and a gate. */
	bool has_trampolines, has_gates;
};

/* Does the part of the work that can be done before the threads are paused. */
void code_in_use_init(struct code_in_use *use, const struct process *process, struct memory *memory,
		      const struct gate_list *list);
void code_in_use_deinit(struct code_in_use *use);

/* Sets `has_trampolines` and `has_gates`. No thread of the process may run meanwhile. */
void code_in_use_find(struct code_in_use *use);
