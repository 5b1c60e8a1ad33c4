/* Whether a thread may yet run a trampoline or a gate that nothing leads to any more.
 *
 * It may stand there, or have been there when a signal came: then the address is on its stack. */
#pragma once

#include "user/gate/gate_list.h"
#include "user/probes/sites.h"
#include "user/remote/memory.h"

struct stack_mappings {
	struct span *writable; /* the mappings that could be stacks */
	size_t writable_count;
};

/* Does what need not wait for the pause. */
void stack_mappings_init(struct stack_mappings *stacks, const struct process *process);
void stack_mappings_deinit(struct stack_mappings *stacks);

struct code_in_use {
	bool trampolines, gates;
};

/* For a process in which no thread runs. Errs towards yes, as when the stacks are large. */
struct code_in_use code_in_use_find(const struct stack_mappings *stacks,
				    const struct process *process, struct memory *memory,
				    const struct gate_list *list, const uint64_t *trampolines,
				    size_t trampoline_count);
