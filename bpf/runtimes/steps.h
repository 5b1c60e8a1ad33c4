/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step of a walk in a language runtime. The same code runs in BPF, on the live process, and in
 * user space, on a copy of the stack.
 *
 * Besides what bpf/walk/native.h needs, whoever includes this first defines
 *
 *     static bool target_read(struct target_memory *, __u64 address, void *into, size_t size);
 *     static struct cached_facts *walk_facts(struct walk_memory *, __u64 address);
 *
 * Each runtime of table.h has a NAME_step(), with the last arguments of runtime_step(). It fills
 * FRAME if it has one to list, and returns WALK_GOES_ON or why the walk must end.
 *
 * It is called only where the pc is in the runtime's code. In generated code, the step moves AT to
 * the caller. In an interpreter's loop it leaves AT alone, and lists one frame at each call; when
 * it has no more, it returns WALK_NO_RULE, and the native frame is left by its rule. Such a step
 * keeps its place in *CURSOR, which is 0 at the start of a walk. */
#pragma once

#include "bpf/runtimes/hotspot/step.h"
#include "bpf/runtimes/table.h"

static inline __attribute__((always_inline)) enum walk_end
runtime_step(enum runtime_id id, struct walk_memory *memory, struct target_memory *target,
	     const struct runtime_layout *layout, struct walk_registers *at, __u64 *cursor,
	     __u64 frame[2])
{
#define STEP_IF_CHOSEN(name)      \
	if (id == RUNTIME_##name) \
		return name##_step(memory, target, layout, at, cursor, frame);

	frame[0] = frame[1] = 0;
	RUNTIMES(STEP_IF_CHOSEN)
	return WALK_DEAD_END;
}
