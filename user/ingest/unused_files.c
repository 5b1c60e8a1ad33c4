#include "user/ingest/unused_files.h"

static void need(bool *needed, const struct module *module)
{
	if (module)
		needed[module->index] = true;
}

static void need_frame(bool *needed, uint64_t frame)
{
	if (frame_tag(frame) == FRAME_MODULE)
		needed[frame_module(frame)] = true;
}

void unused_files_close(struct recorder *recorder, bool *needed)
{
	const struct hash_table *frames = &recorder->profile->stacks.frames.table;

	for (const struct image *image = recorder->profile->images; image; image = image->next)
		need_frame(needed, image->facts.program);
	for (uint32_t i = 0; i < frames->count; i++)
		need_frame(needed, frames->keys[i]);
	for_each_live(recording, recorder, 0) {
		code_map_forget_unmapped(&recording->code);
		recording->runtimes.modules_searched = 0;
		for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
			need(needed, recording->runtimes.instances[id].library);
		need(needed, recording->code.generated);
		for (size_t i = 0; i < recording->code.seen_count; i++)
			need(needed, recording->code.seen[i].module);
		for (size_t i = 0; i < recording->probed_count; i++)
			need(needed, recording->probed[i].module);
	}
	unwinder_close_files(recorder->unwinder);
	modules_keep(recorder->modules, needed);
}
