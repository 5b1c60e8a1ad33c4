#include "user/symbols/symbolizer.h"

#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/base/units.h"
#include "user/binary/unlisted_functions.h"
#include "user/symbols/folded_frames.h"
#include "user/symbols/generated.h"

#include <string.h>

/* Enough for a frame with a dozen inlined calls, each with a long name. */
#define AMPLE_BYTES_PER_FRAME (4 * KIB)

/* What went wrong with a module, to be repeated in each report that shows it. */
struct failure {
	uint32_t module;
	enum job job;
	size_t memory; /* what the helper had; with much more it is tried again */
};

struct symbolizer {
	const struct debug_sources *sources;
	struct helper *helper;
	struct names *names;
	struct failure *failures;
	size_t failure_count;
	bool lacks_split[MAX_MODULES]; /* some unit's .dwo file, when it was last looked for */
	struct folded_frames folded;
};

/* The naming of one selection. */
struct task {
	struct symbolizer *symbolizer;
	const struct modules *modules;
	struct selection *selection;
	size_t memory;		     /* for new names and the helper together */
	size_t old_names;	     /* the size of those from earlier reports */
	size_t helper_memory;	     /* for the job at hand */
	struct folded_frame *frames; /* those to be looked up, by origin */
	size_t frame_count;
	bool out_of_memory;
};

/* One job on one module. */
struct batch {
	struct task *task;
	const struct module *module;
	uint64_t *frames, *addresses, *keys;
	size_t count;
};

union place_buffer {
	struct place place;
	char room[sizeof(struct place) + MAX_INLINE_DEPTH * sizeof(struct source)];
};

struct error *symbolizer_create(const struct debug_sources *sources, struct symbolizer **symbolizer)
{
	struct helper *helper;
	struct error *error = helper_start(&helper);

	if (error)
		return error;
	*symbolizer = NEW(struct symbolizer);
	(*symbolizer)->helper = helper;
	(*symbolizer)->sources = sources;
	(*symbolizer)->names = names_create(0);
	return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	helper_stop(symbolizer->helper);
	names_destroy(symbolizer->names);
	folded_frames_deinit(&symbolizer->folded);
	free(symbolizer->failures);
	free(symbolizer);
}

void symbolizer_keep(struct symbolizer *symbolizer, const bool *needed)
{
	SCOPED bool *with_spares = xmemdup(needed, MAX_MODULES, MAX_MODULES);

	KEEP_IF(symbolizer->failures, symbolizer->failure_count, needed[it->module]);
	for (size_t i = 0; i < MAX_MODULES; i++)
		symbolizer->lacks_split[i] &= needed[i];
	folded_frames_keep(&symbolizer->folded, with_spares);
	names_keep(symbolizer->names, with_spares);
}

static const struct module *module_of(const struct task *task, uint64_t frame)
{
	uint64_t origin = folded_frames_find(&task->symbolizer->folded, frame).origin;

	return modules_at(task->modules, frame_module(origin));
}

static void put_module(const struct task *task, uint64_t frame)
{
	names_put_module(task->symbolizer->names, frame_module(frame),
			 &module_of(task, frame)->name);
}

DEFINE_ORDER(by_origin, struct folded_frame, it->origin)

/* Sorted, each module's are together. Takes over SET. */
static void take_frames(struct task *task, struct hash_table *set)
{
	task->frame_count = 0;
	for (size_t i = 0; i < set->count; i++) {
		if (frame_tag(set->keys[i]) != FRAME_MODULE)
			continue;
		*APPEND(task->frames, task->frame_count) =
			folded_frames_find(&task->symbolizer->folded, set->keys[i]);
		put_module(task, set->keys[i]);
	}
	hash_table_clear(set);
	SORT(task->frames, task->frame_count, by_origin);
}

static void take_shown_frames(struct task *task)
{
	struct hash_table set = { 0 };

	for_each_selected_image(selected, task->selection) {
		for_each_view(view)
			for_each_selected_row(row, &selected->views[view])
				for_each_frame(at, row->trace)
					hash_table_add(&set, at.frame);
		if (selected->image->facts.program)
			put_module(task, selected->image->facts.program);
	}
	take_frames(task, &set);
}

static void take_answer(void *context, size_t index, const struct source *sources, size_t count)
{
	struct batch *batch = context;
	struct names *names = batch->task->symbolizer->names;
	uint64_t frame = batch->frames[index];
	const struct place *known = names_find(names, frame);
	union place_buffer buffer = { { frame, count, known->stage } };

	memcpy(buffer.place.sources, sources, count * sizeof(*sources));
	/* The symbol is the better name: it has the arguments, and tells clones apart. */
	if (known->stage && known->sources[known->source_count - 1].function)
		buffer.place.sources[count - 1].function =
			known->sources[known->source_count - 1].function;
	batch->task->out_of_memory |= !names_put(names, &buffer.place);
}

static void take_callee(void *context, size_t index, const struct source *sources, size_t count)
{
	struct batch *batch = context;

	folded_frames_set_callee(&batch->task->symbolizer->folded, batch->frames[index],
				 lookup_key(sources->function ?: ""));
}

static int open_split(void *context, const char *path, uint32_t attempt)
{
	struct batch *batch = context;

	return debug_files_open_split(batch->module, batch->task->symbolizer->sources, path,
				      attempt);
}

static void lack_split(void *context)
{
	struct batch *batch = context;

	batch->task->symbolizer->lacks_split[batch->module->index] = true;
}

static struct lookup lookup_for(struct batch *batch, enum job job)
{
	return (struct lookup){
		.module_fd = batch->module->fd,
		.addresses = batch->addresses,
		.callee_keys = batch->keys,
		.count = batch->count,
		.answer = job == JOB_CALLEES ? take_callee : take_answer,
		.context = batch,
		.open_split = open_split,
		.lack_split = lack_split,
	};
}

static struct failure *find_failure(const struct symbolizer *symbolizer, uint32_t module,
				    enum job job)
{
	for (size_t i = 0; i < symbolizer->failure_count; i++)
		if (symbolizer->failures[i].module == module && symbolizer->failures[i].job == job)
			return &symbolizer->failures[i];
	return NULL;
}

static bool run_batch(struct batch *batch, enum job job)
{
	struct symbolizer *symbolizer = batch->task->symbolizer;
	struct failure *failure = find_failure(symbolizer, batch->module->index, job);
	size_t memory = batch->task->helper_memory;

	if (failure && memory < failure->memory / 2 * 3)
		return false;

	struct debug_files files = debug_files_open(batch->module, symbolizer->sources);
	struct lookup lookup = lookup_for(batch, job);

	lookup.debug_fd = files.debug;
	lookup.shared_fd = files.shared;

	bool finished = helper_run(symbolizer->helper, job, memory, &lookup);

	debug_files_close(&files);
	if (!finished)
		*(failure ?: APPEND(symbolizer->failures, symbolizer->failure_count)) =
			(struct failure){ batch->module->index, job, memory };
	return finished;
}

/* Takes over TEXT. A module may be looked at more than once. */
static void note_once(struct selection *selection, char *text)
{
	for (size_t i = 0; i < selection->note_count; i++) {
		if (!strcmp(selection->notes[i], text)) {
			free(text);
			return;
		}
	}
	selection_note(selection, text);
}

static void note_failure(struct task *task, const struct module *module, enum job job)
{
	note_once(task->selection,
		  xasprintf("no %s for %s: its %s is corrupt or needs over %s; raise --max-memory, "
			    "or give the offsets to addr2line",
			    job == JOB_FUNCTIONS ? "names" : "lines", path_name(module->name.path),
			    job == JOB_FUNCTIONS ? "symbol table" : "debug information",
			    format_size(task->helper_memory).text));
}

static void note_lack_of_split(struct task *task, const struct module *module)
{
	const char *name = path_name(module->name.path);

	note_once(
		task->selection,
		xasprintf("inlined calls are missing from frames in %s, whose split DWARF was not "
			  "found; put %s.dwp or the .dwo files beside it, or give --debug-dir",
			  name, name));
}

/* Whether the job was done for all of the batch. */
static bool look_up(struct batch *batch, enum job job)
{
	struct task *task = batch->task;
	const struct module *module = batch->module;

	if (module->name.generated) {
		if (job == JOB_FUNCTIONS)
			generated_lookup(task->symbolizer->helper, task->helper_memory, module,
					 lookup_for(batch, job));
		return false;
	}
	if (module->fd < 0 || module_has_changed(module)) {
		note_once(
			task->selection,
			xasprintf("no names for %s: the file %s", module->name.path,
				  module->fd < 0 ? "could not be opened" : "has been overwritten"));
		return false;
	}
	if (!run_batch(batch, job)) {
		note_failure(task, module, job);
		return false;
	}
	/* If the DWARF cannot be read, the job for the lines will say so. */
	if (job == JOB_FUNCTIONS && may_have_unlisted_functions(module->fd))
		run_batch(batch, JOB_UNLISTED_FUNCTIONS);
	return !task->out_of_memory;
}

/* Divides what is left between the answers for COUNT frames and the helper. All new names together
 * get no more than half, as a format may keep a copy of each. */
static void divide_memory(struct task *task, size_t count)
{
	struct names *names = task->symbolizer->names;
	size_t spent = names_size(names) - MIN(names_size(names), task->old_names);
	size_t ample = MAX(count * AMPLE_BYTES_PER_FRAME, task->memory / 16);
	size_t in_all = MIN(spent + ample, task->memory / 2);

	names_allow(names, in_all - MIN(in_all, spent));
	task->helper_memory = task->memory - in_all;
}

static void name_module(struct task *task, const struct folded_frame *frames, size_t count,
			enum job job)
{
	struct names *names = task->symbolizer->names;
	SCOPED uint64_t *words = NEW_ARRAY(uint64_t, 3 * count);
	struct batch batch = {
		task, module_of(task, frames->frame), words, words + count, words + 2 * count, 0
	};
	enum naming stage = job == JOB_LINES ? NAMED_WITH_LINES : NAMED_FUNCTION;

	for (size_t i = 0; i < count; i++) {
		if (job != JOB_CALLEES && names_find(names, frames[i].frame)->stage >= stage)
			continue;
		batch.frames[batch.count] = frames[i].frame;
		batch.addresses[batch.count] = frame_offset(frames[i].frame);
		batch.keys[batch.count++] = frames[i].key;
	}
	divide_memory(task, batch.count);
	if (batch.count && look_up(&batch, job) && job != JOB_CALLEES)
		for (size_t i = 0; i < batch.count; i++)
			names_reach_stage(names, batch.frames[i], stage);
	if (job == JOB_LINES && task->symbolizer->lacks_split[batch.module->index])
		note_lack_of_split(task, batch.module);
}

static void name_modules(struct task *task, enum job job)
{
	for (size_t first = 0, end = 0; first < task->frame_count; first = end) {
		while (end < task->frame_count && frame_module(task->frames[end].origin) ==
							  frame_module(task->frames[first].origin))
			end++;
		name_module(task, task->frames + first, end - first, job);
	}
}

/* Traces that are made here last while the report is written, which needs room for each row. */
static size_t memory_for_traces(const struct task *task)
{
	size_t scratch = 0;

	for_each_selected_image(selected, task->selection)
		for_each_view(view)
			scratch += selected->views[view].row_count * SCRATCH_BYTES_PER_ROW;
	return MAX((task->memory - MIN(task->memory, scratch)) / 3, task->memory / 16);
}

/* Asks the callers of folded code which functions they call, and names those. */
static void tell_folded_apart(struct task *task)
{
	struct symbolizer *symbolizer = task->symbolizer;
	struct hash_table callers = { 0 };
	size_t room = memory_for_traces(task), spent = 0;

	for_each_selected_image(selected, task->selection)
		for_each_view(view)
			folded_frames_find_callers(&symbolizer->folded, symbolizer->names,
						   &selected->views[view], &callers);
	if (!symbolizer->folded.callees.table.count)
		return;
	take_frames(task, &callers);
	name_modules(task, JOB_CALLEES);
	for_each_selected_image(selected, task->selection)
		for_each_view(view)
			spent += folded_frames_apply(&symbolizer->folded, symbolizer->names,
						     &selected->views[view], room - spent);
	task->memory -= spent;
	take_shown_frames(task);
	name_modules(task, JOB_FUNCTIONS);
}

void symbolizer_merge(struct symbolizer *symbolizer, const struct modules *modules,
		      struct snapshot *snapshot, size_t helper_memory)
{
	snapshot->names = symbolizer->names;
	for_each_image(image, snapshot)
		generated_merge_rows(symbolizer->helper, helper_memory, modules, image);
}

void symbolizer_name(struct symbolizer *symbolizer, const struct modules *modules,
		     struct selection *selection, size_t memory)
{
	struct task task = { symbolizer, modules, selection, memory, .frames = NULL };

	take_shown_frames(&task);
	/* The names of earlier reports save time, but must not weigh on the budget for long. They
	 * stay while another selection may be showing them. */
	if (selection->snapshot->references == 1 &&
	    names_size(symbolizer->names) >
		    MAX(MIN(task.frame_count * AMPLE_BYTES_PER_FRAME, memory / 2), memory / 6))
		names_clear(symbolizer->names);
	task.old_names = names_size(symbolizer->names);
	name_modules(&task, JOB_FUNCTIONS);
	tell_folded_apart(&task);
	if (!task.out_of_memory)
		name_modules(&task, JOB_LINES);
	if (task.out_of_memory)
		selection_note(selection,
			       xstrdup("some frames lack names or lines, for want of room; "
				       "raise --max-memory or lower --top"));
	if (modules_overflowed(modules))
		selection_note(selection, xstrdup("too many files with code: the latest are not "
						  "probed, walked or named; raise --max-memory"));
	free(task.frames);
}
