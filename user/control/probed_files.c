#include "user/control/probed_files.h"

void probed_file_deinit(struct probed_file *file)
{
	free(file->path);
	free(file->sites);
	free(file->jumps);
}

void probed_files_forget_sites(struct target *target, const struct module *owner)
{
	for (size_t i = 0; target->guarded && i < target->guarded->file_count; i++)
		if (target->guarded->files[i].owner == owner->status.st_ino)
			target->guarded->files[i].site_count = 0;
}

struct code_placement placement_of(const struct target *target, const struct guarded_file *file)
{
	struct code_placement placement = { 0 };
	uint64_t in_place = 0;

	for_each_mapping(mapping, &target->process) {
		uint64_t start = MAX(file->changed.start, mapping->file_offset);
		uint64_t end = MIN(file->changed.end,
				   mapping->file_offset + (mapping->end - mapping->start));

		if (mapping->inode != file->inode)
			continue;
		placement.is_mapped =
			placement.is_mapped || guarded_file_is_in(file, &target->process, mapping);
		if (start >= end || mapping->shared || mapping->writable)
			continue;
		in_place += end - start;
		if (mapping->executable && !placement.address)
			placement.address = mapping->start - mapping->file_offset;
	}
	placement.is_displaced =
		placement.is_mapped && in_place < file->changed.end - file->changed.start;
	return placement;
}

bool probed_files_have_displaced(const struct target *target, const struct module *owner)
{
	for (size_t i = 0; target->guarded && i < target->guarded->file_count; i++) {
		const struct probed_file *file = &target->guarded->files[i];

		if (file->owner == owner->status.st_ino && file->site_count &&
		    placement_of(target, &file->identity).is_displaced)
			return true;
	}
	return false;
}

void probed_file_report(struct target *target, struct probed_file *file, const char *action)
{
	target_count_gap(target);
	if (!file->has_warned)
		target->tracer->options.warn(error_new(
			"The heap view is lossy, and its leaks may be false. The pages view is not "
			"affected.",
			"pid %d has %s the code of %s, so calls to it may pass no probe",
			target->process.pid, action, file->path));
	file->has_warned = true;
}

struct tried_module *probed_file_owner(const struct target *target, const struct probed_file *file)
{
	for (size_t i = 0; i < target->tried_count; i++)
		if (target->tried[i].module->status.st_ino == file->owner)
			return &target->tried[i];
	return NULL;
}

/* With only some of its probes left, an allocator would show false leaks. */
void probed_file_unprobe(struct target *target, struct probed_file *file, const char *action)
{
	struct tried_module *tried = probed_file_owner(target, file);

	if (tried && !file->identity.has_jumps)
		links_close(&tried->links);
	/* The probes for all processes are still on, so a thread that is held must wait. */
	if (!target_shares_probes(target))
		guard_unprobed(target->tracer->guard, target->guarded->process.tree,
			       file->identity.inode);
	if (!file->is_displaced)
		probed_file_report(target, file, action);
	file->is_displaced = true;
}

/* Returns whether the file is still of interest. Code that is back in its place gets its
 * breakpoints again at the next update, unless it has been changed there. */
static bool review_file(struct target *target, struct probed_file *file)
{
	struct code_placement placement = placement_of(target, &file->identity);
	struct tried_module *tried = probed_file_owner(target, file);

	if (!placement.is_mapped)
		return tried;
	if (placement.is_displaced) {
		if (!file->is_displaced)
			probed_file_unprobe(target, file, "moved or rewritten");
	} else if (file->is_displaced) {
		if (tried && !target->heap.gated)
			*tried = target->tried[--target->tried_count];
	} else if (placement.address && placement.address != file->identity.address) {
		file->identity.address = placement.address;
		error_destroy(guard_watch(target->tracer->guard, &target->guarded->process,
					  &file->identity, NULL, 0));
	}
	return true;
}

void probed_files_review(struct target *target, bool may_have_changed)
{
	struct probed_files *guarded = target->guarded;
	uint64_t generation = __atomic_load_n(&target->shared->generation, __ATOMIC_RELAXED);
	size_t kept = 0;

	if (!guarded || !target->tracer->guard ||
	    !(may_have_changed || guarded->needs_review || generation != guarded->generation))
		return;
	guarded->generation = generation;
	guarded->needs_review = false;
	for (size_t i = 0; i < guarded->file_count; i++) {
		struct probed_file *file = &guarded->files[i];

		if (review_file(target, file)) {
			guarded->needs_review |= file->is_displaced && !target->heap.gated &&
						 probed_file_owner(target, file);
			guarded->files[kept++] = *file;
		} else {
			probed_file_deinit(file);
		}
	}
	guarded->file_count = kept;
}
