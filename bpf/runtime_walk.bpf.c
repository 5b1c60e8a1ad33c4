/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The turns of a stack walk that a native rule cannot take: those in a language runtime, which are
 * read from the live process, and the one that finds no rule and leaves the rest to user space. */
#include "bpf/frames.h"

/* What was read of code that is on a stack holds for this long. To put other code in its place, a
 * runtime must first collect or sweep, and then load or compile: milliseconds at the very least. */
#define FACTS_NANOSECONDS 200000

struct target_memory; /* BPF reads the current process, so it passes NULL */

static __always_inline bool target_read(struct target_memory *target, __u64 address, void *into,
					__u32 size)
{
	return !bpf_probe_read_user(into, size, (void *)address);
}

static __always_inline struct cached_facts *walk_facts(struct walk_memory *memory, __u64 address)
{
	struct walker *walker = memory->walker;

	return cached_facts_find(walker->facts, CACHED_FACTS_PER_WALKER,
				 rule_key(walker->record.generation, address), walker->now,
				 FACTS_NANOSECONDS);
}

#include "bpf/runtimes/steps.h"

static __always_inline enum walk_end take_step(struct walker *walker, enum runtime_id id,
					       const struct runtime_layout *layout)
{
	struct record_with_stack *record = &walker->record;
	struct walk_memory memory = { walker, .may_refill = true };
	__u64 *frame = walker->runtime_frame;

	if (!walker->now)
		walker->now = bpf_ktime_get_ns();
	record->end =
		runtime_step(id, &memory, 0, layout, &record->registers, &record->cursor, frame);
	barrier();
	if (frame[0] && record->depth >= record->max_depth) {
		record->end = WALK_TOO_DEEP;
	} else if (frame[0]) {
		record->max_depth++;
		add_frame(record, frame[0]);
		add_frame(record, frame[1]);
	}
	return record->end;
}

int walk_in_runtime(struct walker *walker, int has_rule)
{
	if (!walker)
		return TURN_ENDS_WALK;

	struct record_with_stack *record = &walker->record;

	record->end = WALK_NO_RULE;
	record->epoch = 0;
	for (__u32 id = 0; id < RUNTIME_COUNT; id++) {
		const struct runtime_layout *layout = layout_of(walker->slot, id);
		__u32 epoch = 0;

		if (!layout)
			continue;
		if (is_runtime_code(layout, record->registers.pc) &&
		    take_step(walker, id, layout) != WALK_NO_RULE)
			break;
		if (!has_rule && layout->epoch_at)
			target_read(0, layout->epoch_at, &epoch, sizeof(epoch));
		record->epoch += epoch;
	}

	bool is_native = record->end == WALK_NO_RULE && has_rule;

	if (!is_native && record->end != WALK_GOES_ON)
		return TURN_ENDS_WALK;
	record->end = WALK_TOO_DEEP; /* which it stays if the loop runs out of turns */
	return is_native ? TURN_IS_NATIVE : TURN_GOES_ON;
}
