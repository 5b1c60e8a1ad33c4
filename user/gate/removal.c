#include "user/gate/removal.h"

#include "user/gate/code_in_use.h"
#include "user/gate/persistent.h"
#include "user/remote/pause.h"
#include "user/remote/refusal.h"
#include "user/remote/tracees.h"

/* A busy thread is often caught in a gate, and has left it by the second pause. */
#define ATTEMPTS 2

struct removal {
	const struct process *process;
	struct memory *memory;
	const struct gate_list *list;
	struct persistent persistent;
	uint64_t *trampolines;
	size_t trampoline_count;
	struct stack_mappings stacks;
};

static struct error *remove_patches(const struct removal *removal, enum patch_kind kind)
{
	for (size_t i = 0; i < removal->list->count; i++) {
		const struct gate *gate = &removal->list->gates[i];

		if (gate->has_allocator && !patches_remove(removal->memory, gate->header, kind))
			return cannot_write_code(removal->process);
	}
	return NULL;
}

static struct error *remove_all(struct pause *pause, void *context)
{
	const struct removal *removal = context;
	struct error *error = pause_all(pause) ?: remove_patches(removal, PATCHES_AT_SITES);

	if (error)
		return error;

	struct code_in_use used =
		code_in_use_find(&removal->stacks, removal->process, removal->memory, removal->list,
				 removal->trampolines, removal->trampoline_count);

	if (!used.gates && persistent_may_undo_edits(&removal->persistent))
		persistent_undo_edits(&removal->persistent, removal->process);
	return used.trampolines ? NULL : remove_patches(removal, PATCHES_IN_PADDING);
}

static struct error *try_removal(struct removal removal)
{
	SCOPED uint64_t *sites = NULL, *trampolines = NULL;

	removal.trampoline_count = gate_list_find_patches(removal.list, removal.memory,
							  PATCHES_IN_PADDING, &trampolines);
	removal.trampolines = trampolines;
	if (!removal.trampoline_count && !persistent_may_undo_edits(&removal.persistent) &&
	    !gate_list_find_patches(removal.list, removal.memory, PATCHES_AT_SITES, &sites))
		return NULL;
	stack_mappings_init(&removal.stacks, removal.process);

	struct error *error = pause_run(removal.process, remove_all, &removal);

	stack_mappings_deinit(&removal.stacks);
	return error;
}

/* A debugger with a breakpoint on a jump has saved the jump's first byte, and will write it back.
 * So the rest of the jump has to stay. */
static struct error *check_debugger(const struct removal *removal)
{
	pid_t tracer = process_thread_status(removal->process).tracer;

	for (size_t i = 0; tracer && tracer != gettid() && i < removal->list->count; i++)
		if (patches_any_covered(removal->memory, removal->list->gates[i].header))
			return traced_by_another(removal->process, tracer);
	return NULL;
}

struct error *removal_run(const struct process *process, struct memory *memory,
			  const struct gate_list *list)
{
	const struct removal removal = { process, memory, list,
					 .persistent = { .memory = memory,
							 .state = gate_list_state(list) } };
	struct error *error = check_debugger(&removal);

	for (int attempt = 0; attempt < ATTEMPTS && !error; attempt++)
		error = try_removal(removal);
	return error;
}
