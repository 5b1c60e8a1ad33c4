#include "user/profile/runtime_frames.h"

#include "user/base/text.h"

#include <string.h>

/* So that a table that stays full is not swept for every stack. */
#define REQUESTS_PER_SWEEP 4096

void runtime_frames_deinit(struct runtime_frames *frames)
{
	for (uint32_t i = 0; i < frames->all.table.count; i++)
		free(frames->all.values[i]);
	hash_table_clear(&frames->all.table);
}

static struct runtime_frame *new_frame(struct budget *budget, enum runtime_id runtime,
				       struct source source, uint64_t identity)
{
	SCOPED char *function = text_printable(source.function ?: "");
	SCOPED char *file = text_printable(source.file ?: "");
	size_t size = sizeof(struct runtime_frame) + sizeof(struct place) + sizeof(source) +
		      strlen(function) + strlen(file) + 2;
	struct runtime_frame *frame = budget_overdraw(budget, size);
	struct place *place = (struct place *)(frame + 1);
	char *function_copy = (char *)&place->sources[1];
	char *file_copy = stpcpy(function_copy, function) + 1;

	stpcpy(file_copy, file);
	*frame = (struct runtime_frame){
		.identity = identity, .runtime = runtime, .size = size, .place = place
	};
	place->source_count = 1;
	place->sources[0] = (struct source){ *function ? function_copy : NULL,
					     *file ? file_copy : NULL, source.line };
	budget_charge(budget, HASH_ENTRY_BYTES(sizeof(void *)));
	return frame;
}

uint64_t runtime_frames_intern(struct runtime_frames *frames, enum runtime_id runtime,
			       struct source source)
{
	uint64_t identity =
		hash_add_text(hash_add(hash_add_text(runtime, source.function ?: ""), source.line),
			      source.file ?: "");
	struct runtime_frame **frame = MAP_FIND(&frames->all, identity);

	if (!frame) {
		frames->requests++;
		if (source.function && frames->budget.used > frames->budget.limit)
			return runtime_frames_intern(frames, runtime, (struct source){ 0 });
		frame = MAP_PUT(&frames->all, identity,
				new_frame(&frames->budget, runtime, source, identity));
	}
	return (uint64_t)FRAME_RUNTIME << FRAME_TAG_SHIFT | (uintptr_t)*frame;
}

bool runtime_frames_sweep(struct runtime_frames *frames)
{
	if (!budget_is_tight(&frames->budget) ||
	    frames->requests < MIN(REQUESTS_PER_SWEEP, frames->all.table.count / 16 + 1))
		return false;
	frames->requests = 0;
	for (uint32_t i = frames->all.table.count; i--;) {
		struct runtime_frame *frame = frames->all.values[i];

		if (atomic_load(&frame->traces))
			continue;
		hash_table_remove(&frames->all.table, frame->identity);
		budget_refund(&frames->budget, HASH_ENTRY_BYTES(sizeof(void *)));
		budget_free(&frames->budget, frame, frame->size);
	}
	return true;
}
