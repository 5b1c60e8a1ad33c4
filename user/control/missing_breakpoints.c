#include "user/control/missing_breakpoints.h"

#include "user/control/probed_files.h"
#include "user/remote/memory.h"

/* Neighbouring sites share a read. This divides the page size, so a read spans no two mappings. */
#define READ_BYTES 4096

static bool lacks_a_probe(struct memory *memory, const struct probed_file *file)
{
	uint8_t code[READ_BYTES];
	uint64_t start = 0;
	bool is_read = false;

	for (size_t i = 0; i < file->site_count; i++) {
		uint64_t address = file->identity.address + file->sites[i].file_offset;

		if (address - start >= READ_BYTES) {
			start = address - address % READ_BYTES;
			is_read = memory_read(memory, start, code, READ_BYTES);
		}
		if (is_read && code[address - start] == file->sites[i].original)
			return true;
	}
	return false;
}

/* Breakpoints also go with an exec, an exit, a dlclose or the end of the anchor. Those are ruled
 * out after the look at the memory, so that one that comes in between is not missed. */
static bool has_lost_probes(const struct target *target, struct memory *memory,
			    const struct probed_file *file)
{
	if (!lacks_a_probe(memory, file))
		return false;

	struct code_placement placement = placement_of(target, &file->identity);

	if (!placement.is_mapped || placement.is_displaced ||
	    placement.address != file->identity.address || !lacks_a_probe(memory, file))
		return false;

	pid_t thread = process_live_thread(&target->process);

	if (!thread || (!target_shares_probes(target) && target->anchor.thread != thread))
		return false;

	struct recorded_state state =
		target_send(target, (struct message){ .type = MESSAGE_QUERY });

	return state.ending.reason == END_NOT_YET && !state.anchor_gone &&
	       state.image == target->code.image;
}

void missing_breakpoints_check(struct target *target)
{
	struct probed_files *guarded = target->guarded;

	if (!guarded || !target->tracer->guard || target->heap.gated)
		return;

	SCOPED_MEMORY struct memory *memory = memory_open(&target->process);
	bool has_lost_some = false;

	for (size_t i = 0; i < guarded->file_count; i++) {
		struct probed_file *file = &guarded->files[i];
		const struct tried_module *tried = probed_file_owner(target, file);
		const struct shared_file *shared =
			tried ? shared_probes_find(&target->tracer->shared_probes, tried->module)
			      : NULL;

		if (file->is_displaced || !tried ||
		    !(tried->links.count || (shared && shared->links.count)) ||
		    !has_lost_probes(target, memory, file))
			continue;
		probed_file_unprobe(target, file, "lost breakpoints from");
		has_lost_some = true;
	}
	if (has_lost_some)
		probed_files_review(target, true);
}
