#include "user/gate/removal.h"

#include "user/gate/code_in_use.h"
#include "user/gate/persistent.h"
#include "user/remote/pause.h"
#include "user/remote/refusal.h"
#include "user/remote/tracees.h"

/* A busy thread is often caught in a gate, and has left it by the second pause. */
#define ATTEMPTS 2

static struct error *remove_patches(const struct code_in_use *use, enum patch_kind kind)
{
	for (const struct gate *gate = use->list->gates; gate < use->list->gates + use->list->count;
	     gate++)
		if (gate->has_allocator && !patches_remove(use->memory, gate->header, kind))
			return cannot_write_code(use->process);
	return NULL;
}

static struct error *remove_all(struct pause *pause, void *context)
{
	struct code_in_use *use = context;
	const struct persistent persistent = { use->memory, .state = gate_list_state(use->list) };
	struct error *error = pause_all(pause) ?: remove_patches(use, PATCHES_AT_SITES);

	if (error)
		return error;
	code_in_use_find(use);
	if (!use->has_gates && persistent_may_undo_edits(&persistent))
		persistent_undo_edits(&persistent, use->process);
	return use->has_trampolines ? NULL : remove_patches(use, PATCHES_IN_PADDING);
}

/* A debugger with a breakpoint on a jump has saved the jump's first byte, and will write it back.
 * So the rest of the jump has to stay. */
static struct error *check_debugger(const struct process *process, struct memory *memory,
				    const struct gate_list *list)
{
	pid_t tracer = process_thread_status(process).tracer;

	for (size_t i = 0; tracer && tracer != gettid() && i < list->count; i++)
		if (patches_count(memory, list->gates[i].header, PATCH_COVERED))
			return traced_by_another(process, tracer);
	return NULL;
}

struct error *removal_run(const struct process *process, struct memory *memory,
			  const struct gate_list *list)
{
	const struct persistent persistent = { memory, .state = gate_list_state(list) };
	struct error *error = check_debugger(process, memory, list);

	for (int attempt = 0; attempt < ATTEMPTS && !error; attempt++) {
		struct code_in_use use;

		code_in_use_init(&use, process, memory, list);
		if (use.trampoline_count || persistent_may_undo_edits(&persistent) ||
		    gate_list_has_jumps(list, memory))
			error = pause_run(process, remove_all, &use);
		code_in_use_deinit(&use);
	}
	return error;
}
