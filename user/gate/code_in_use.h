/* Whether some thread may yet run a trampoline or a gate, after the jumps to them have been
 * removed.
 *
 * A thread may stand in such code, or may have been there when a signal came: then the address is
 * on its stack, and it returns there when its handler ends. So this looks at each thread's program
 * counter and stack. Where it cannot tell, as when the stacks are large, the answer is yes. */
#pragma once

#include "user/gate/gate_list.h"

struct code_in_use {
	const struct process *process;
	struct memory *memory;
	const struct gate_list *list;
	uint64_t *trampolines; /* that are in the code */
	struct span bounds;    /* of those */
	struct span *writable; /* the mappings that could be stacks */
	size_t trampoline_count, writable_count, searched_bytes;
	bool has_trampolines, has_gates; /* the answer */
};

/* Does what need not wait until the threads are paused. */
void code_in_use_init(struct code_in_use *use, const struct process *process, struct memory *memory,
		      const struct gate_list *list);
void code_in_use_deinit(struct code_in_use *use);

/* Sets the answer. No thread of the process may run meanwhile. */
void code_in_use_find(struct code_in_use *use);
