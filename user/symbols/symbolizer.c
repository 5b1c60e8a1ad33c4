#include "user/symbols/symbolizer.h"

#include "user/base/text.h"
#include "user/base/units.h"
#include "user/profile/frame_set.h"
#include "user/symbols/generated.h"

#include <string.h>

/* What went wrong with a module, to be repeated in each report that shows it. */
struct trouble {
	uint32_t module;
	enum job job;
	size_t memory; /* what the helper had; with much more it is tried again */
};

struct symbolizer {
	const struct debug_sources *sources;
	struct helper *helper;
	struct names *names;
	struct trouble *troubles;
	size_t trouble_count;
};

/* The naming of one snapshot. */
struct task {
	struct symbolizer *symbolizer;
	const struct modules *modules;
	struct snapshot *snapshot;
	size_t helper_memory;
	uint64_t *frames; /* those shown */
	size_t frame_count;
	bool out_of_room;
};

/* One job on one module. */
struct batch {
	struct task *task;
	const struct module *module;
	uint64_t *addresses;
	size_t count;
};

union place_buffer {
	struct place place;
	char room[sizeof(struct place) + MAX_INLINE_DEPTH * sizeof(struct source)];
};

struct error *symbolizer_create(size_t names_budget, const struct debug_sources *sources,
				struct symbolizer **symbolizer)
{
	struct helper *helper;
	struct error *error = helper_start(&helper);

	if (error)
		return error;
	*symbolizer = NEW(struct symbolizer);
	(*symbolizer)->helper = helper;
	(*symbolizer)->sources = sources;
	(*symbolizer)->names = names_create(names_budget);
	return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	helper_stop(symbolizer->helper);
	names_destroy(symbolizer->names);
	free(symbolizer->troubles);
	free(symbolizer);
}

void symbolizer_keep(struct symbolizer *symbolizer, const bool *needed)
{
	size_t kept = 0;

	for (size_t i = 0; i < symbolizer->trouble_count; i++)
		if (needed[symbolizer->troubles[i].module])
			symbolizer->troubles[kept++] = symbolizer->troubles[i];
	symbolizer->trouble_count = kept;
	names_keep(symbolizer->names, needed);
}

static void put_module(const struct task *task, uint64_t frame)
{
	names_put_module(task->symbolizer->names, frame_module(frame),
			 &modules_at(task->modules, frame_module(frame))->name);
}

/* Sorted, each module's are together. */
static void collect_frames(struct task *task)
{
	struct frame_set set = { 0 };

	for_each_image(image, task->snapshot) {
		for (enum view_kind view = 0; view < VIEW_COUNT; view++)
			frame_set_add_view(&set, &image->views[view]);
		if (image->facts.program)
			put_module(task, image->facts.program);
	}
	for (size_t i = 0; i < set.count; i++)
		if (frame_tag(set.frames[i]) == FRAME_MODULE)
			*APPEND(task->frames, task->frame_count) = set.frames[i];
	frame_set_deinit(&set);
	lookup_sort(task->frames, task->frame_count);
}

static void take_answer(void *context, size_t index, const struct source *sources, size_t count)
{
	struct batch *batch = context;
	struct names *names = batch->task->symbolizer->names;
	uint64_t frame = frame_in_module(batch->module->index, batch->addresses[index]);
	const struct place *known = names_find(names, frame);
	union place_buffer buffer = { { frame, count, known->stage } };

	memcpy(buffer.place.sources, sources, count * sizeof(*sources));
	/* The symbol is the better name: it has the arguments, and tells clones apart. */
	if (known->stage && known->sources[known->source_count - 1].function)
		buffer.place.sources[count - 1].function =
			known->sources[known->source_count - 1].function;
	batch->task->out_of_room |= !names_put(names, &buffer.place);
}

static struct lookup lookup_for(struct batch *batch)
{
	return (struct lookup){ batch->module->fd, -1,		-1,   batch->addresses,
				batch->count,	   take_answer, batch };
}

static struct trouble *trouble_with(const struct symbolizer *symbolizer, uint32_t module,
				    enum job job)
{
	for (size_t i = 0; i < symbolizer->trouble_count; i++)
		if (symbolizer->troubles[i].module == module && symbolizer->troubles[i].job == job)
			return &symbolizer->troubles[i];
	return NULL;
}

static bool run_batch(struct batch *batch, enum job job)
{
	struct symbolizer *symbolizer = batch->task->symbolizer;
	struct trouble *trouble = trouble_with(symbolizer, batch->module->index, job);
	size_t memory = batch->task->helper_memory;

	if (trouble && memory < trouble->memory / 2 * 3)
		return false;

	struct debug_files files = debug_files_open(batch->module, symbolizer->sources);
	struct lookup lookup = lookup_for(batch);

	lookup.debug_fd = files.debug;
	lookup.shared_fd = files.shared;

	bool finished = helper_run(symbolizer->helper, job, memory, &lookup);

	debug_files_close(&files);
	if (!finished)
		*(trouble ?: APPEND(symbolizer->troubles, symbolizer->trouble_count)) =
			(struct trouble){ batch->module->index, job, memory };
	return finished;
}

static void note_failure(struct task *task, const struct module *module, enum job job)
{
	snapshot_note(
		task->snapshot,
		xasprintf("no %s for %s: its %s is corrupt or needs over %s; raise --max-memory, "
			  "or give the offsets to addr2line",
			  job == JOB_LINES ? "lines" : "names", path_name(module->name.path),
			  job == JOB_LINES ? "debug information" : "symbol table",
			  format_size(task->helper_memory).text));
}

static void name_module(struct task *task, const uint64_t *frames, size_t count, enum job job)
{
	struct names *names = task->symbolizer->names;
	SCOPED uint64_t *addresses = NEW_ARRAY(uint64_t, count);
	struct batch batch = { task, modules_at(task->modules, frame_module(*frames)), addresses,
			       0 };
	enum naming stage = job == JOB_LINES ? NAMED_WITH_LINES : NAMED_FUNCTION;

	put_module(task, *frames);
	for (size_t i = 0; i < count; i++)
		if (names_find(names, frames[i])->stage < stage)
			addresses[batch.count++] = frame_offset(frames[i]);
	if (!batch.count)
		return;
	if (batch.module->name.generated) {
		if (job == JOB_FUNCTIONS)
			generated_lookup(task->symbolizer->helper, task->helper_memory,
					 batch.module, lookup_for(&batch));
	} else if (batch.module->fd < 0 || module_has_changed(batch.module)) {
		if (job == JOB_FUNCTIONS)
			snapshot_note(task->snapshot,
				      xasprintf("no names for %s: the file %s",
						batch.module->name.path,
						batch.module->fd < 0 ? "could not be opened"
								     : "has been overwritten"));
	} else if (!run_batch(&batch, job)) {
		note_failure(task, batch.module, job);
	} else if (!task->out_of_room) {
		for (size_t i = 0; i < count; i++)
			names_reach_stage(names, frames[i], stage);
	}
}

static void name_modules(struct task *task, enum job job)
{
	for (size_t first = 0, end = 0; first < task->frame_count; first = end) {
		while (end < task->frame_count &&
		       frame_module(task->frames[end]) == frame_module(task->frames[first]))
			end++;
		name_module(task, task->frames + first, end - first, job);
	}
}

void symbolizer_merge(struct symbolizer *symbolizer, const struct modules *modules,
		      struct snapshot *snapshot, size_t helper_memory)
{
	for_each_image(image, snapshot)
		generated_merge_rows(symbolizer->helper, helper_memory, modules, image);
}

void symbolizer_name(struct symbolizer *symbolizer, const struct modules *modules,
		     struct snapshot *snapshot, size_t helper_memory)
{
	struct task task = { symbolizer, modules, snapshot, helper_memory, .frames = NULL };

	if (names_are_crowded(symbolizer->names))
		names_clear(symbolizer->names);
	collect_frames(&task);
	name_modules(&task, JOB_FUNCTIONS);
	if (!task.out_of_room)
		name_modules(&task, JOB_LINES);
	if (task.out_of_room)
		snapshot_note(snapshot,
			      xstrdup("some frames lack names or lines, for want of room; "
				      "raise --max-memory or lower --top"));
	if (modules_overflowed(modules))
		snapshot_note(snapshot, xstrdup("too many files with code: the latest are not "
						"probed, walked or named; raise --max-memory"));
	snapshot->names = symbolizer->names;
	free(task.frames);
}
