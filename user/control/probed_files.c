#include "user/control/probed_files.h"

void probed_file_deinit(struct probed_file *file)
{
	free(file->path);
	free(file->witnesses);
	free(file->jumps);
}

static void measure_placing(void *context, const struct mapping *mapping)
{
	struct placing *placing = context;
	struct span changed = placing->file->changed;
	uint64_t start = MAX(changed.start, mapping->file_offset);
	uint64_t end = MIN(changed.end, mapping->file_offset + (mapping->end - mapping->start));

	if (mapping->inode != placing->file->inode)
		return;
	placing->is_mapped =
		placing->is_mapped || guarded_file_is_in(placing->file, placing->process, mapping);
	if (start >= end || mapping->shared || mapping->writable)
		return;
	placing->in_place += end - start;
	if (mapping->executable && !placing->address)
		placing->address = mapping->start - mapping->file_offset;
}

struct placing placing_of(const struct attached *attached, const struct guarded_file *file)
{
	struct placing placing = { .file = file, .process = &attached->target->process };

	maps_visit(&attached->target->process, measure_placing, &placing);
	return placing;
}

bool placing_is_displaced(const struct placing *placing)
{
	const struct span *changed = &placing->file->changed;

	return placing->is_mapped && placing->in_place < changed->end - changed->start;
}

bool guarding_finds_displaced(const struct attached *attached, const struct module *owner)
{
	for (size_t i = 0; attached->guarding && i < attached->guarding->file_count; i++) {
		const struct probed_file *file = &attached->guarding->files[i];

		if (file->owner != owner->status.st_ino || !file->witness_count)
			continue;

		struct placing placing = placing_of(attached, &file->identity);

		if (placing_is_displaced(&placing))
			return true;
	}
	return false;
}

/* The image may have ended since. */
static void count_gap(struct targets *targets, void *context)
{
	const struct target *target = context;

	for (struct image *image = targets->profile->images; image; image = image->next)
		if (image->facts.serial == target->serial)
			image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE]++;
}

void guarding_count_gap(struct tracer *tracer, const struct attached *attached)
{
	drain_call(tracer->drain, count_gap, attached->target);
}

void probed_file_report(struct tracer *tracer, struct attached *attached, struct probed_file *file,
			const char *deed)
{
	guarding_count_gap(tracer, attached);
	if (!file->has_warned)
		tracer->options.warn(error_new(
			"The heap view is lossy, and its leaks may be false. The pages view is not "
			"affected.",
			"pid %d has %s the code of %s, so calls to it may pass no probe",
			attached->target->process.pid, deed, file->path));
	file->has_warned = true;
}

struct tried_module *probed_file_owner(const struct attached *attached,
				       const struct probed_file *file)
{
	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i].module->status.st_ino == file->owner)
			return &attached->tried[i];
	return NULL;
}

/* With only some of its probes left, an allocator would show false leaks. */
void probed_file_unprobe(struct tracer *tracer, struct attached *attached, struct probed_file *file,
			 const char *deed)
{
	struct tried_module *tried = probed_file_owner(attached, file);

	if (tried && !file->identity.has_jumps)
		links_close(&tried->links);
	/* The probes for all processes are still on, so a thread that is held must wait. */
	if (attached->anchor.thread != EVERY_PROCESS)
		guard_unprobed(tracer->guard, attached->guarding->process.tree,
			       file->identity.inode);
	if (!file->is_displaced)
		probed_file_report(tracer, attached, file, deed);
	file->is_displaced = true;
}

/* Returns whether the file is still of interest. Code that is back in its place gets its
 * breakpoints again at the next update, unless it has been changed there. */
static bool review_file(struct tracer *tracer, struct attached *attached, struct probed_file *file)
{
	struct placing placing = placing_of(attached, &file->identity);
	struct tried_module *tried = probed_file_owner(attached, file);

	if (!placing.is_mapped)
		return tried;
	if (placing_is_displaced(&placing)) {
		if (!file->is_displaced)
			probed_file_unprobe(tracer, attached, file, "moved or rewritten");
	} else if (file->is_displaced) {
		if (tried && !attached->heap.gated)
			*tried = attached->tried[--attached->tried_count];
	} else if (placing.address && placing.address != file->identity.address) {
		file->identity.address = placing.address;
		error_destroy(guard_watch(tracer->guard, &attached->guarding->process,
					  &file->identity, NULL, 0));
	}
	return true;
}

void guarding_review(struct tracer *tracer, struct attached *attached, bool may_have_changed)
{
	struct guarding *guarding = attached->guarding;
	uint64_t generation = attached->target->shared->generation;
	size_t kept = 0;

	if (!guarding || !tracer->guard ||
	    !(may_have_changed || guarding->needs_review || generation != guarding->generation))
		return;
	guarding->generation = generation;
	guarding->needs_review = false;
	for (size_t i = 0; i < guarding->file_count; i++) {
		struct probed_file *file = &guarding->files[i];

		if (review_file(tracer, attached, file)) {
			guarding->needs_review |= file->is_displaced && !attached->heap.gated &&
						  probed_file_owner(attached, file);
			guarding->files[kept++] = *file;
		} else {
			probed_file_deinit(file);
		}
	}
	guarding->file_count = kept;
}
