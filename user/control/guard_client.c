#include "user/control/guard_client.h"

#include "user/control/probed_files.h"
#include "user/gate/gate_list.h"
#include "user/remote/memory.h"

#include <string.h>

static struct probed_files *guarded_of(struct target *target)
{
	if (target->guarded)
		return target->guarded;
	guard_claim(&target->process);
	target->guarded = NEW(struct probed_files);
	target->guarded->process = (struct guarded_process){
		.tree = ++target->tracer->last_tree,
		.pid = target->process.pid,
		.is_gated = target->heap.gated,
		.children_need_probes =
			target->tracer->shared_probes.anchor.thread && !target->heap.gated,
	};
	return target->guarded;
}

static struct probed_file *note_file(struct probed_files *guarded,
				     const struct guarded_file *identity, const char *path,
				     const struct module *owner)
{
	struct probed_file *file = guarded->files, *end = file + guarded->file_count;

	while (file < end && !guarded_files_are_one(&file->identity, identity))
		file++;
	if (file == end)
		*(file = APPEND(guarded->files, guarded->file_count)) =
			(struct probed_file){ .path = xstrdup(path) };
	file->identity = *identity;
	file->is_displaced = false;
	file->owner = owner->status.st_ino;
	guarded->needs_review = true;
	return file;
}

static struct guarded_file identity_of(const struct mapped_module *mapped, bool has_jumps)
{
	const struct module *module = mapped->module;

	return (struct guarded_file){
		.inode = module->status.st_ino,
		.size = module->status.st_size,
		.address = mapped->bias + module->segments->address - module->segments->file_offset,
		.changed = { UINT64_MAX, 0 },
		.has_jumps = has_jumps,
	};
}

static void widen(struct span *span, uint64_t start, uint64_t length)
{
	*span = (struct span){ MIN(span->start, start), MAX(span->end, start + length) };
}

static struct error *watch(struct target *target, const struct mapped_module *mapped,
			   const struct module *owner, bool has_jumps, const struct change *changes,
			   size_t count)
{
	struct tracer *tracer = target->tracer;
	struct guarded_file identity = identity_of(mapped, has_jumps);
	SCOPED struct signature *signatures = NULL;
	size_t made = signatures_make(mapped->module->fd, changes, count, &signatures);

	if (!made)
		return NULL;
	for (size_t i = 0; i < made; i++)
		widen(&identity.changed, signatures[i].file_offset, signatures[i].length);

	struct probed_files *guarded = guarded_of(target);
	struct error *error =
		guard_watch(tracer->guard, &guarded->process, &identity, signatures, made);
	struct probed_file *file = note_file(guarded, &identity, mapped->module->name.path, owner);

	for (size_t i = 0; i < made && !has_jumps; i++)
		*APPEND(file->sites, file->site_count) =
			(struct probed_site){ signatures[i].file_offset,
					      signatures[i].original[CONTEXT_BYTES] };
	if (has_jumps) {
		free(file->jumps);
		file->jumps = signature_set_create(signatures, made);
	}
	if (error || has_jumps || !tracer->shared_probes.anchor.thread)
		return error;
	/* A new process has the breakpoints before it has been found. */
	return guard_watch(tracer->guard,
			   &(struct guarded_process){ SHARED_TREE, .children_need_probes = true },
			   &identity, signatures, made);
}

struct error *guard_client_expect_breakpoints(struct target *target,
					      const struct mapped_module *mapped,
					      const struct sites *sites, const struct module *owner)
{
	SCOPED struct change *changes = NEW_ARRAY(struct change, sites->count);

	for (size_t i = 0; i < sites->count; i++)
		changes[i] =
			(struct change){ sites->all[i].file_offset, 1, .bytes = { BREAKPOINT } };
	return watch(target, mapped, owner, false, changes, sites->count);
}

/* Forks are followed from before the first jump is written. */
struct error *guard_client_expect_gate(struct target *target, const struct mapped_module *allocator,
				       bool *is_in_place)
{
	const struct allocator_probes *probes = module_allocator(allocator->module);
	struct probed_files *guarded = guarded_of(target);
	struct guarded_file identity = identity_of(allocator, true);

	for (size_t i = 0; i < probes->function_count; i++)
		widen(&identity.changed,
		      allocator->bias + probes->functions[i].span.start - identity.address, 1);
	*is_in_place = !probes->function_count || !placement_of(target, &identity).is_displaced;
	if (!*is_in_place)
		note_file(guarded, &identity, allocator->module->name.path, allocator->module);
	return guard_watch(target->tracer->guard, &guarded->process, &identity, NULL, 0);
}

struct error *guard_client_note_gate(struct target *target, const struct mapped_module *allocator)
{
	const struct guarded_file identity = identity_of(allocator, true);
	SCOPED_MEMORY struct memory *memory = memory_open(&target->process);
	SCOPED struct change *changes = NULL;
	SCOPED_GATES struct gate_list list = gate_list_read(&target->process, memory);
	size_t count = 0;

	for (const struct gate *gate = list.gates; gate < list.gates + list.count; gate++) {
		if (gate->header->inode != identity.inode ||
		    !patches_all_present(memory, gate->header))
			continue;
		for (size_t i = 0; i < gate->header->patch_count; i++) {
			const struct patch *patch = &patches_of(gate->header)[i];
			struct change *change = APPEND(changes, count);

			*change = (struct change){ patch->address - identity.address, patch->length,
						   .is_inert = patch_is_trampoline(patch),
						   .reach = patch_reach(gate->header, patch) };
			memcpy(change->bytes, patch->changed, patch->length);
		}
	}
	return watch(target, allocator, allocator->module, true, changes, count);
}

void guard_client_retire(struct target *target)
{
	struct probed_files *guarded = target->guarded;

	if (!guarded)
		return;
	if (target->tracer->guard)
		guard_retire(target->tracer->guard, guarded->process.tree);
	guard_release(&target->process);
	while (guarded->file_count)
		probed_file_deinit(&guarded->files[--guarded->file_count]);
	free(guarded->files);
	free(guarded);
	target->guarded = NULL;
}
