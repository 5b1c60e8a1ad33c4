#include "user/ingest/dispatch.h"

#include "user/ingest/page_scan.h"
#include "user/ingest/region_check.h"
#include "user/ingest/snapshots.h"
#include "user/ingest/unused_files.h"

/* After an exec, the dynamic linker has this long to map the same allocator again. */
#define RELOADING_TIME SECOND

static void list_code(struct recording *recording, struct loaded_code *code)
{
	const struct image_facts *facts = &recording->image->facts;
	const struct code_map *map = &recording->code;
	uint64_t bias;

	*code = (struct loaded_code){
		.image = facts->number,
		.changes = map->changes,
		.anchor_gone = recording->anchor_gone,
		.is_complete = !facts->number || now() - facts->began > RELOADING_TIME,
	};
	recording->anchor_gone = false;
	for (size_t i = 0; i < map->seen_count; i++)
		if (code_map_bias(map, map->seen[i].module, &bias))
			*APPEND(code->modules, code->count) =
				(struct mapped_module){ map->seen[i].module, bias };
	/* The sender takes its probes off the modules that a complete list lacks. */
	KEEP_IF(recording->probed, recording->probed_count,
		!code->is_complete || code_map_bias(map, it->module, &bias));
}

static void note_probed(struct recording *recording, struct module *allocator, uint64_t since)
{
	for (size_t i = 0; i < recording->probed_count; i++)
		if (recording->probed[i].module == allocator)
			return;
	*APPEND(recording->probed, recording->probed_count) =
		(struct probed_module){ allocator, since };
	recording_review_modules(recording);
}

/* A process that has ended has no image, and so nothing for these messages to change. */
static void handle_for_image(struct recording *recording, const struct message *message)
{
	struct image *image = recording->image;

	switch (message->type) {
	case MESSAGE_LIST_CODE:
		list_code(recording, message->code);
		break;
	case MESSAGE_REREAD_CODE:
		code_map_read(&recording->code, now());
		break;
	case MESSAGE_PROBED:
		recording->backend = message->probed.backend;
		if (message->probed.allocator && !recording->anchor_gone)
			note_probed(recording, message->probed.allocator, message->probed.since);
		break;
	case MESSAGE_LOST_EVENTS:
		image->views[VIEW_HEAP].losses.counts[LOSS_EVENTS] += message->count;
		break;
	case MESSAGE_START_HEAP:
		image_restart_heap(image, now());
		image->facts.gated = message->heap.gated;
		image->facts.sample_bytes = message->heap.sample_bytes;
		/* BPF has handles for the stacks that have just gone. */
		__atomic_fetch_add(&recording->shared->generation, 1, __ATOMIC_SEQ_CST);
		break;
	case MESSAGE_FREEZE_HEAP:
		recording->probed_count = 0;
		if (!image->facts.traced_from[VIEW_HEAP])
			break;
		image->facts.probes_off = now();
		image_freeze_heap(image, image->facts.probes_off);
		break;
	case MESSAGE_SETTLE_END:
		/* There is no record of the exit if it ended just as it was added, or if the ring
		 * was full. */
		if (message->has_ended)
			recording_end(recording, (struct ending){ .reason = END_UNKNOWN }, now());
		break;
	default:
		break;
	}
}

static struct recorded_state handle_for_process(struct recording *recording,
						const struct message *message)
{
	if (recording->image)
		handle_for_image(recording, message);
	if (message->type == MESSAGE_COVERAGE_GAP && recording_last_image(recording))
		recording_last_image(recording)->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE]++;
	if (message->type == MESSAGE_SETTLE_END && !recording->image)
		recording_check_for_oom_kill(recording);
	return recording_state(recording);
}

/* Should a signal kill a process, its last size here is all that older kernels let us know. */
static void note_sizes(const struct recorder *recorder, struct size_sample *samples, size_t count)
{
	uint64_t time = now();

	for (struct size_sample *sample = samples; count--; sample++) {
		struct recording *recording = recorder->slots[sample->state.slot];

		sample->state = recording_state(recording);
		if (!recording->image || !sample->size.rss_bytes)
			continue;
		image_advance(recording->image, time);
		recording_note_size(recording, &sample->size, sample->time);
	}
}

struct recorded_state dispatch(struct recorder *recorder, const struct message *message)
{
	switch (message->type) {
	case MESSAGE_ADD:
		return recording_state(recorder_add(recorder, message->add.process,
						    message->add.arrival, message->add.heap));
	case MESSAGE_QUERY ... MESSAGE_SETTLE_END:
		return handle_for_process(recorder->slots[message->slot], message);
	case MESSAGE_REMOVE:
		recording_remove(recorder->slots[message->slot], message->keeps_image);
		break;
	case MESSAGE_BEGIN:
		recorder->run.began = now();
		recorder->run.prices = message->begin.prices;
		recorder->run.descendants = message->begin.descendants;
		recorder->run.omits_children = message->begin.omits_children;
		break;
	case MESSAGE_STOP:
		recorder->run.stopped = now();
		break;
	case MESSAGE_SIZES:
		note_sizes(recorder, message->sizes.all, message->sizes.count);
		break;
	case MESSAGE_TAKE_CHANGES:
		*message->changes = recorder_take_changes(recorder);
		break;
	case MESSAGE_LEFT_OUT:
		recorder->profile->losses.counts[LOSS_PROCESSES]++;
		break;
	case MESSAGE_UNIT_FOUND:
		recorder->run.has_found_unit = true;
		break;
	case MESSAGE_FORGET:
		profile_forget(recorder->profile, message->time);
		break;
	case MESSAGE_BEGIN_SCAN ... MESSAGE_FINISH_SCAN:
		page_scan_handle(recorder, message);
		break;
	case MESSAGE_BEGIN_CHECK ... MESSAGE_RESOLVE_CHECKS:
		region_check_handle(recorder, message);
		break;
	case MESSAGE_COPY_PROFILE ... MESSAGE_BORROW:
		snapshots_handle(recorder, message);
		break;
	case MESSAGE_CLOSE_FILES:
		unused_files_close(recorder, message->needed_modules);
		break;
	case MESSAGE_QUIT:
		break;
	}
	return (struct recorded_state){ 0 };
}
