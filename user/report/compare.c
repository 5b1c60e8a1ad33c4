#include "user/report/compare.h"

#include "user/base/clock.h"
#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/report/frames.h"

#include <string.h>

/* What one frame adds to the key of a stack, which is a polynomial of its functions' keys. */
struct frame_key {
	uint64_t factor, term;
};

struct comparison {
	const struct names *names;
	struct hash_table builds[2];	    /* the hashes of the build ids in each snapshot */
	const struct image_facts *facts[2]; /* of the two images at hand */
	HASH_MAP(struct frame_key) keys;    /* by frame */
};

/* A profile's time of day is noted a little after its figures are. */
#define MAX_CLOCK_LAG ((int64_t)(60 * SECOND))

#define KEY_RADIX 0x9e3779b97f4a7c15

static uint64_t build_of(const struct module_name *module)
{
	return module && module->build_id ? hash_add_text(0, module->build_id) : 0;
}

static void collect_builds(const struct snapshot *snapshot, struct hash_table *builds)
{
	struct hash_table frames = { 0 };

	for_each_image(image, snapshot)
		for_each_view(view)
			for_each_row(row, &image->views[view])
				for_each_frame(at, row->trace)
					hash_table_add(&frames, at.frame);
	for (size_t i = 0; i < frames.count; i++)
		hash_table_add(builds, build_of(names_module(snapshot->names, frames.keys[i])));
	hash_table_clear(&frames);
}

/* A frame without a name has only its offset, which means nothing in another build. */
static uint64_t function_key(const struct comparison *comparison, const struct shown_frame *frame)
{
	uint64_t build = build_of(frame->module);

	if (!frame->source->function) {
		bool same_build = build && hash_table_has(&comparison->builds[0], build) &&
				  hash_table_has(&comparison->builds[1], build);

		return hash_add_text(same_build ? frame_offset(frame->word) + 1 : 0,
				     frame->module ? path_name(frame->module->path) : "");
	}

	SCOPED char *label = frame_label(frame, false);
	const char *const copies[] = { ".cold",	      ".part.",	    ".isra.",
				       ".constprop.", ".lto_priv.", ".llvm." };

	for (size_t i = 0; i < ARRAY_SIZE(copies) && !frame->runtime; i++)
		if (strstr(label, copies[i]))
			*strstr(label, copies[i]) = '\0';
	return hash_add_text(0, label);
}

static struct frame_key frame_key(const struct comparison *comparison, uint64_t word)
{
	struct frame_key key = { 1, 0 };

	for (uint32_t i = 0; i < names_find(comparison->names, word)->source_count; i++) {
		struct shown_frame frame = frame_at(comparison->names, word, i);

		key.factor *= KEY_RADIX;
		key.term = key.term * KEY_RADIX + function_key(comparison, &frame);
	}
	return key;
}

static uint64_t stack_key(struct comparison *comparison, const struct trace *trace,
			  const struct image_facts *facts)
{
	struct trace process;

	/* A thread that was never named has the name of the program, which may have changed. */
	trace_set_thread(&process, facts->name);

	const char *thread =
		trace && strcmp(trace->thread, process.thread) != 0 ? trace->thread : "";
	uint64_t key = trace ? hash_add_text(trace->end == WALK_ROOT, thread) + 2 : 0;

	for_each_frame(at, trace) {
		const struct frame_key *frame = MAP_FIND_OR_PUT(&comparison->keys, at.frame,
								frame_key(comparison, at.frame));

		key = key * frame->factor + frame->term;
	}
	return key;
}

/* Moves ROW into VIEW, where KEYS numbers the rows. VIEW has room. */
static void merge_row(struct comparison *comparison, struct hash_table *keys,
		      struct view_snapshot *view, struct row row, bool is_base)
{
	uint32_t number =
		hash_table_add(keys, stack_key(comparison, row.trace, comparison->facts[is_base]));
	struct row *merged = &view->rows[number];

	if (number == view->row_count) {
		view->row_count++;
		*merged =
			(struct row){ .trace = trace_retain(row.trace), .base = NEW(struct cost) };
	}
	cost_add(is_base ? merged->base : &merged->cost, &row.cost);
	if (!row.trace)
		view->folded = (struct folded){ merged->cost, *merged->base };
	merged->pool = merged->pool ?: row.pool;
	merged->resident_bytes += is_base ? 0 : row.resident_bytes;
	merged->swapped_bytes += is_base ? 0 : row.swapped_bytes;
	row_deinit(&row);
}

static void compare_view(struct comparison *comparison, struct view_snapshot *view,
			 struct view_snapshot *base)
{
	size_t count = view->row_count;
	struct hash_table keys = { 0 };

	view->rows = xrealloc(view->rows, (count + base->row_count + 1) * sizeof(*view->rows));
	view->row_count = 0;
	view->base = base->cost;
	losses_add(&view->losses, &base->losses);
	for (size_t i = 0; i < count; i++)
		merge_row(comparison, &keys, view, view->rows[i], false);
	for_each_row(row, base)
		merge_row(comparison, &keys, view, *row, true);
	base->row_count = 0;
	hash_table_clear(&keys);
}

static void compare_image(struct comparison *comparison, struct snapshot *snapshot,
			  struct image_snapshot *image, struct image_snapshot *base)
{
	comparison->facts[0] = &image->facts;
	comparison->facts[1] = &base->facts;
	if (image->facts.probes_off || base->facts.probes_off)
		snapshot_note(snapshot, xasprintf("the heap probes were taken off pid %d early, in "
						  "at least one of the profiles",
						  image->facts.pid));
	image->facts.sample_bytes = MAX(image->facts.sample_bytes, base->facts.sample_bytes);
	for_each_view(view) {
		if (image->compared == IN_BOTH &&
		    image_has_view(image, view) != image_has_view(base, view)) {
			snapshot_note(
				snapshot,
				xasprintf("only one of the profiles has the %s view of pid %d",
					  view_types[view].key, image->facts.pid));
			image_drop_view(image, view);
			continue;
		}
		compare_view(comparison, &image->views[view], &base->views[view]);
	}
}

/* From the surest sign that two images are the same to the least. */
enum likeness { SAME_PROCESS, SAME_NAME, ONLY_PROCESSES, LIKENESS_COUNT };

static bool are_alike(const struct image_facts *left, const struct image_facts *right,
		      enum likeness likeness)
{
	bool is_same_process = left->pid == right->pid && left->number == right->number;

	return likeness == ONLY_PROCESSES ||
	       (!strcmp(left->name, right->name) && (likeness == SAME_NAME || is_same_process));
}

/* A trace sees only the blocks that are allocated while it runs, so what a process takes between
 * two traces is in neither. */
static uint64_t time_between(const struct snapshot *snapshot, const struct image_snapshot *image,
			     const struct snapshot *base, const struct image_snapshot *before)
{
	enum view_kind view = MAX(image_main_view(image), image_main_view(before));
	uint64_t from = image_traced_until(base, before, view);
	uint64_t until = MAX(image->facts.traced_from[view], snapshot->began);
	uint64_t wall_gap = (uint64_t)(snapshot->wall_time - base->wall_time) * SECOND;
	uint64_t missed = wall_gap - (snapshot->taken - base->taken);

	/* The records' clock stops while the machine sleeps, and starts again when it boots. */
	if (snapshot->wall_time > base->wall_time && (int64_t)missed > MAX_CLOCK_LAG)
		until += missed;
	/* The pid of a process that has ended, or that started later, has merely been used again.
	 */
	if (before->facts.ended || image->facts.from_start)
		return 0;
	return excess(until, from);
}

static void pair_images(struct comparison *comparison, struct snapshot *snapshot,
			struct snapshot *base, enum likeness likeness)
{
	if (likeness == ONLY_PROCESSES && (snapshot->image_count > 1 || base->image_count > 1))
		return;
	for_each_image(image, snapshot) {
		for_each_image(before, base) {
			if (image->compared != NOT_IN_BASE || before->compared != ONLY_IN_BASE ||
			    !are_alike(&image->facts, &before->facts, likeness))
				continue;
			image->compared = before->compared = IN_BOTH;
			image->base.size = before->facts.size;
			if (image->facts.pid == before->facts.pid && likeness != ONLY_PROCESSES)
				image->base.uncovered_time =
					time_between(snapshot, image, base, before);
			compare_image(comparison, snapshot, image, before);
		}
	}
}

/* With no figures of its own, and on the snapshot's clock. */
static struct image_snapshot *add_absent(struct snapshot *snapshot, const struct image_facts *facts)
{
	struct image_snapshot *image = APPEND(snapshot->images, snapshot->image_count);

	*image = (struct image_snapshot){
		.facts = { .pid = facts->pid, .number = facts->number, .began = snapshot->taken },
		.compared = ONLY_IN_BASE,
	};
	memcpy(image->facts.name, facts->name, sizeof(facts->name));
	for_each_view(view)
		image->facts.traced_from[view] =
			facts->traced_from[view] ? snapshot->taken ?: 1 : 0;
	timeline_init(&image->timeline, snapshot->taken);
	return image;
}

void snapshot_compare(struct snapshot *snapshot, struct snapshot *base)
{
	struct comparison comparison = { .names = snapshot->names };
	struct image_snapshot nothing = { .compared = NOT_IN_BASE };

	collect_builds(snapshot, &comparison.builds[0]);
	collect_builds(base, &comparison.builds[1]);
	if (snapshot->min_age != base->min_age)
		snapshot_note(snapshot, xstrdup("the profiles were recorded with different "
						"--older, which shows as a change"));
	if (snapshot->sizes_limited || base->sizes_limited)
		snapshot_note(snapshot,
			      xstrdup("-z or -Z was given for at least one of the profiles; unless "
				      "both had the same, that shows as a change"));
	snapshot->is_comparison = true;
	snapshot->base_time = base->wall_time;
	snapshot->sample_rate = MAX(snapshot->sample_rate, base->sample_rate);
	losses_add(&snapshot->losses, &base->losses);
	for_each_image(image, snapshot)
		image->compared = NOT_IN_BASE;
	for_each_image(before, base)
		before->compared = ONLY_IN_BASE;
	for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++)
		pair_images(&comparison, snapshot, base, likeness);
	for_each_image(image, snapshot)
		if (image->compared == NOT_IN_BASE)
			compare_image(&comparison, snapshot, image, &nothing);
	for_each_image(before, base)
		if (before->compared == ONLY_IN_BASE)
			compare_image(&comparison, snapshot, add_absent(snapshot, &before->facts),
				      before);
	hash_table_clear(&comparison.builds[0]);
	hash_table_clear(&comparison.builds[1]);
	hash_table_clear(&comparison.keys.table);
}
