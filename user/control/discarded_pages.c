/* Noticing that a target has discarded pages with our breakpoints in them, by looking at one site
 * in each page. */
#include "user/control/probed_files.h"
#include "user/remote/memory.h"

void probed_file_add_witness(struct probed_file *file, const struct signature *signature)
{
	for (size_t i = 0; i < file->witness_count; i++)
		if (file->witnesses[i].file_offset / PAGE_BYTES ==
		    signature->file_offset / PAGE_BYTES)
			return;
	*APPEND(file->witnesses, file->witness_count) =
		(struct witness){ signature->file_offset, signature->original[CONTEXT_BYTES] };
}

void guarding_forget_sites(struct attached *attached, const struct module *owner)
{
	for (size_t i = 0; attached->guarding && i < attached->guarding->file_count; i++)
		if (attached->guarding->files[i].owner == owner->status.st_ino)
			attached->guarding->files[i].witness_count = 0;
}

static bool lacks_a_probe(struct memory *memory, const struct probed_file *file)
{
	for (size_t i = 0; i < file->witness_count; i++) {
		const struct witness *witness = &file->witnesses[i];
		uint8_t byte;

		if (memory_read(memory, file->identity.address + witness->file_offset, &byte, 1) &&
		    byte == witness->original)
			return true;
	}
	return false;
}

struct continuity {
	const struct attached *attached;
	bool is_unbroken;
};

static void check_continuity(struct targets *targets, void *context)
{
	struct continuity *continuity = context;
	const struct target *target = continuity->attached->target;

	continuity->is_unbroken = target->image && !target->anchor_gone &&
				  target->image->facts.number == continuity->attached->image;
}

/* Breakpoints also go with an exec, an exit, a dlclose or the end of the anchor. Those are ruled
 * out after the look at the memory, so that one that comes in between is not missed. */
static bool has_discarded_probes(struct tracer *tracer, const struct attached *attached,
				 struct memory *memory, const struct probed_file *file)
{
	if (!lacks_a_probe(memory, file))
		return false;

	struct placing placing = placing_of(attached, &file->identity);
	struct continuity continuity = { attached, false };

	if (!placing.is_mapped || placing_is_displaced(&placing) ||
	    placing.address != file->identity.address || !lacks_a_probe(memory, file))
		return false;

	pid_t thread = process_live_thread(&attached->target->process);

	if (!thread ||
	    (attached->anchor.thread != EVERY_PROCESS && attached->anchor.thread != thread))
		return false;
	drain_call(tracer->drain, check_continuity, &continuity);
	return continuity.is_unbroken;
}

void guarding_check_probes(struct tracer *tracer, struct attached *attached)
{
	struct guarding *guarding = attached->guarding;

	if (!guarding || !tracer->guard || attached->heap.gated)
		return;

	SCOPED_MEMORY struct memory *memory = memory_open(&attached->target->process);
	bool has_lost_some = false;

	for (size_t i = 0; i < guarding->file_count; i++) {
		struct probed_file *file = &guarding->files[i];
		const struct tried_module *tried = probed_file_owner(attached, file);

		if (file->is_displaced || !tried ||
		    !(tried->links.count || everywhere_is_probed(tracer, tried->module)) ||
		    !has_discarded_probes(tracer, attached, memory, file))
			continue;
		probed_file_unprobe(tracer, attached, file, "discarded pages of");
		has_lost_some = true;
	}
	if (has_lost_some)
		guarding_review(tracer, attached, true);
}
