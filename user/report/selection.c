#include "user/report/selection.h"

#include "user/base/text.h"
#include "user/profile/frame_set.h"
#include "user/report/shorten.h"

#include <string.h>

#define NO_GROUP UINT32_MAX
#define MAX_SUSPECTS 8

/* What the patterns make of a frame, or of a stack. */
struct match {
	bool filter, ignore;
	uint32_t group; /* the first */
};

/* Each distinct frame is matched once. */
struct matcher {
	const struct selection *selection;
	const struct names *names;
	struct frame_set frames;
	struct match *matches;
	size_t match_count;
};

void selection_add_group(struct selection *selection, struct pattern *pattern)
{
	struct place *place = xcalloc(1, sizeof(*place) + sizeof(*place->sources));

	place->source_count = 1;
	place->sources->function = text_printable(pattern_text(pattern));
	*APPEND(selection->groups, selection->group_count) = (struct group){ pattern, place };
}

void selection_deinit(struct selection *selection)
{
	pattern_destroy(selection->thread);
	pattern_destroy(selection->filter);
	pattern_destroy(selection->ignore);
	for (size_t i = 0; i < selection->group_count; i++) {
		pattern_destroy(selection->groups[i].pattern);
		free((char *)selection->groups[i].place->sources->function);
		free(selection->groups[i].place);
	}
	free(selection->groups);
}

bool selection_needs_names(const struct selection *selection)
{
	return selection->filter || selection->ignore || selection->group_count;
}

/* Where a pattern cannot be decided, the answer is the one that leaves the stack in view. */
static void match_text(const struct selection *selection, const char *text, struct match *match)
{
	if (selection->filter && !match->filter)
		match->filter = pattern_matches(selection->filter, text, true);
	if (selection->ignore && !match->ignore)
		match->ignore = pattern_matches(selection->ignore, text, false);
	for (uint32_t i = 0; i < MIN(selection->group_count, match->group); i++)
		if (pattern_matches(selection->groups[i].pattern, text, false))
			match->group = i;
}

static void note_undecided(struct snapshot *snapshot, struct pattern *pattern)
{
	if (!pattern || !pattern_take_undecided(pattern))
		return;

	SCOPED char *text = text_printable(pattern_text(pattern));

	snapshot_note(snapshot, xasprintf("the pattern '%s' takes too long on some names, so their "
					  "stacks are shown whether or not they match: simplify it",
					  text));
}

static struct match match_frame(const struct matcher *matcher, uint64_t frame)
{
	const struct place *place = names_find(matcher->names, frame);
	const struct module_name *module = names_module(matcher->names, frame);
	struct match match = { .group = NO_GROUP };

	if (module && strstr(path_name(module->path), ".so"))
		match_text(matcher->selection, path_name(module->path), &match);
	for (uint32_t i = 0; i < place->source_count; i++) {
		const char *function = place->sources[i].function;
		SCOPED char *shorter = function ? shorten_function(function) : NULL;

		if (function)
			match_text(matcher->selection, function, &match);
		if (function && strcmp(shorter, function) != 0)
			match_text(matcher->selection, shorter, &match);
	}
	return match;
}

static struct match match_trace(struct matcher *matcher, const struct trace *trace)
{
	struct match all = { .group = NO_GROUP };

	for_each_frame(at, trace) {
		uint32_t number = frame_set_add(&matcher->frames, at.frame);

		while (number >= matcher->match_count)
			*APPEND(matcher->matches, matcher->match_count) =
				match_frame(matcher, at.frame);
		all.filter |= matcher->matches[number].filter;
		all.ignore |= matcher->matches[number].ignore;
		all.group = MIN(all.group, matcher->matches[number].group);
	}
	return all;
}

static struct trace *trace_for(const struct group *group)
{
	union trace_buffer buffer = { { .depth = 1, .end = WALK_ROOT } };

	buffer.trace.id = hash_add_text(0, group->place->sources->function);
	trace_pack(&buffer.trace, &(uint64_t){ group_frame(group->place) });
	return trace_copy(&buffer.trace);
}

static void leave_out(struct left_out *left_out, struct row *row, enum sort_key sort)
{
	left_out->count += row_value(row, sort) != 0;
	left_out->value += row_value(row, sort);
	row_deinit(row);
}

static struct folded folded_of(const struct row *other, enum sort_key sort)
{
	struct folded folded = { .cost = other->cost };

	if (other->base)
		folded.base = *other->base;
	folded.value = row_value(&(struct row){ .cost = folded.cost,
						.trend = other->trend,
						.resident_bytes = other->resident_bytes },
				 sort);
	folded.base_value = row_value(&(struct row){ .cost = folded.base }, sort);
	return folded;
}

static void select_rows(struct matcher *matcher, struct view_snapshot *view)
{
	const struct selection *selection = matcher->selection;
	SCOPED struct row *sums = NEW_ARRAY(struct row, selection->group_count);
	size_t kept = 0;

	for_each_row(row, view) {
		struct match match =
			match_trace(matcher, selection_needs_names(selection) ? row->trace : NULL);

		if (!row->trace)
			view->folded = folded_of(row, selection->sort);
		if ((selection->filter && !match.filter) || match.ignore ||
		    (selection->thread &&
		     !(row->trace &&
		       pattern_matches(selection->thread, row->trace->thread, true)))) {
			leave_out(&view->filtered, row, selection->sort);
		} else if (match.group != NO_GROUP) {
			struct row *sum = &sums[match.group];

			sum->trace = sum->trace ?: trace_for(&selection->groups[match.group]);
			row_add(sum, row);
			row_deinit(row);
		} else {
			view->rows[kept++] = *row;
		}
	}
	for (size_t i = 0; i < selection->group_count; i++)
		if (sums[i].trace)
			view->rows[kept++] = sums[i];
	view->row_count = kept;
}

static uint64_t id_of(const struct row *row)
{
	return row->trace ? row->trace->id : 0;
}

static int by_value(const void *left_row, const void *right_row, void *sort)
{
	const struct row *left = left_row, *right = right_row;
	enum sort_key key = *(enum sort_key *)sort;
	int64_t left_size = llabs(row_value(left, key)), right_size = llabs(row_value(right, key));

	return COMPARE(right_size, left_size) ?:
	       COMPARE(right->cost.live_bytes, left->cost.live_bytes) ?:
	       COMPARE(right->cost.total_bytes, left->cost.total_bytes) ?:
	       COMPARE(id_of(left), id_of(right));
}

/* How fast a row takes memory. What is only reserved takes none, however fast it grows. */
static double pace_of(const struct view_snapshot *view, enum view_kind kind, const struct row *row)
{
	return view_types[kind].is_reserved && view->has_resident_rates
		       ? row->trend.resident_rate
		       : MAX(row->trend.rate, row->trend.resident_rate);
}

struct ranking {
	const struct view_snapshot *view;
	enum view_kind kind;
	enum sort_key sort;
	/* Rows with this verdict and at least this pace come first, the fastest of them first. */
	enum verdict verdict;
	double min_pace;
	uint64_t largest_suspect; /* its live bytes; 0 under --sort growth */
};

static bool is_suspect(const struct ranking *ranking, const struct row *row)
{
	return row->trend.verdict == ranking->verdict &&
	       pace_of(ranking->view, ranking->kind, row) >= ranking->min_pace;
}

/* A stack that has taken more than any suspect, has freed nothing and cannot be judged yet may be a
 * worse leak that has only just begun. */
static bool is_too_large_to_pass(const struct ranking *ranking, const struct row *row)
{
	return ranking->largest_suspect && row->cost.live_bytes > ranking->largest_suspect &&
	       view_types[ranking->kind].has_blocks && ranking->verdict == VERDICT_GROWING &&
	       row->trend.verdict == VERDICT_TOO_EARLY && !row->trend.replacing &&
	       row->cost.live_count == row->cost.total_count;
}

static int by_suspicion(const void *left, const void *right, void *context)
{
	struct ranking *ranking = context;
	int order =
		COMPARE(is_too_large_to_pass(ranking, right), is_too_large_to_pass(ranking, left))
			?: COMPARE(is_suspect(ranking, right), is_suspect(ranking, left));

	if (!order && (ranking->sort == SORT_GROWTH || is_suspect(ranking, left)))
		order = COMPARE(pace_of(ranking->view, ranking->kind, right),
				pace_of(ranking->view, ranking->kind, left));
	return order ?: by_value(left, right, &ranking->sort);
}

/* By default only the stacks that make up a good part of the growth go ahead of larger ones. If
 * none is known to grow, those that may go ahead, but only where some of the larger ones owe their
 * size to replacing older blocks. */
static struct ranking ranking_for(const struct view_snapshot *view, enum view_kind kind,
				  enum sort_key sort)
{
	struct ranking ranking = { view, kind, sort, VERDICT_GROWING, .min_pace = 0 };
	double growing = 0, rising = 0, doubted = 0;
	bool has_replacing = false;

	if (sort == SORT_GROWTH)
		return ranking;
	for_each_row(row, view) {
		if (row->trend.verdict == VERDICT_GROWING)
			growing += pace_of(view, kind, row);
		else if (row->trend.verdict == VERDICT_TOO_EARLY)
			*(row->trend.replacing ? &doubted : &rising) += pace_of(view, kind, row);
		has_replacing |= row->trend.replacing;
	}
	if (growing == 0 && has_replacing) {
		ranking.verdict = VERDICT_TOO_EARLY;
		growing = doubted;
	}
	ranking.min_pace = MAX((growing + rising) / MAX_SUSPECTS, 1);
	for_each_row(row, view)
		if (is_suspect(&ranking, row))
			ranking.largest_suspect =
				MAX(ranking.largest_suspect, row->cost.live_bytes);
	return ranking;
}

/* What a row has in the kinds of memory that an allocator may use: resident, if that is known. */
static uint64_t possible_heap(const struct row *row, bool has_residency)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < row->part_count; i++) {
		const struct part *part = &row->parts[i];

		if (part->kind == MEMORY_ANONYMOUS || part->kind == MEMORY_SHARED ||
		    (part->kind == MEMORY_ALLOCATOR && has_residency))
			bytes += has_residency ? part->resident_bytes : part->reserved_bytes;
	}
	return bytes;
}

static int by_possible_heap(const void *left, const void *right, void *image)
{
	bool has_residency = image_knows_residency(image);

	return COMPARE(possible_heap(right, has_residency), possible_heap(left, has_residency))
		       ?: by_value(left, right, &(enum sort_key){ SORT_LIVE });
}

/* The pages view stands in for a heap that could not be probed, so the stacks that mapped that
 * heap must not be crowded out by libraries and reservations. */
static void rank_rows(struct snapshot *snapshot, struct image_snapshot *image, enum view_kind kind,
		      bool is_sort_given)
{
	struct view_snapshot *view = &image->views[kind];
	struct ranking ranking = ranking_for(view, kind, snapshot->sort);

	if (!view->row_count)
		return;
	if (view_types[kind].has_parts && image_has_unprobed_growth(image) &&
	    snapshot->sort == SORT_LIVE && !snapshot->is_comparison)
		qsort_r(view->rows, view->row_count, sizeof(*view->rows), by_possible_heap, image);
	else if (snapshot->sort == SORT_GROWTH ||
		 (snapshot->sort == SORT_LIVE && !is_sort_given && !snapshot->is_comparison))
		qsort_r(view->rows, view->row_count, sizeof(*view->rows), by_suspicion, &ranking);
	else
		qsort_r(view->rows, view->row_count, sizeof(*view->rows), by_value,
			&snapshot->sort);
}

static int by_process(const void *left_image, const void *right_image)
{
	const struct image_facts *left = left_image, *right = right_image;

	return COMPARE(left->pid, right->pid) ?: COMPARE(right->serial, left->serial);
}

/* What is only reserved says little of a process, so the pages view counts by what is resident. */
static uint64_t weight_of(const struct image_snapshot *image, enum sort_key sort)
{
	enum view_kind view = image_main_view(image);
	bool by_resident =
		view_types[view].is_reserved && sort == SORT_LIVE && image_knows_residency(image);
	uint64_t weight = 0;

	for_each_row(row, &image->views[view])
		weight += by_resident && !row->base ? row->resident_bytes
						    : (uint64_t)llabs(row_value(row, sort));
	return weight;
}

static int by_weight(const void *left_image, const void *right_image)
{
	const struct image_snapshot *left = left_image, *right = right_image;

	return COMPARE(ending_is_violent(right->facts.ending), ending_is_violent(left->facts.ending)) ?:
	       COMPARE(right->weight, left->weight) ?:
	       COMPARE(right->facts.rss_bytes, left->facts.rss_bytes) ?: by_process(left, right);
}

void snapshot_select(struct snapshot *snapshot, const struct selection *selection)
{
	struct matcher matcher = { .selection = selection, .names = snapshot->names };

	snapshot->sort = selection->sort;
	snapshot->selects_threads = selection->thread;
	snapshot->matches_stacks = selection->thread || selection_needs_names(selection);
	for_each_image(image, snapshot) {
		for_each_view(view) {
			select_rows(&matcher, &image->views[view]);
			rank_rows(snapshot, image, view, selection->is_sort_given);
		}
		image->weight = weight_of(image, selection->sort);
	}
	SORT(snapshot->images, snapshot->image_count,
	     snapshot->ranks_processes ? by_weight : by_process);
	note_undecided(snapshot, selection->thread);
	note_undecided(snapshot, selection->filter);
	note_undecided(snapshot, selection->ignore);
	for (size_t i = 0; i < selection->group_count; i++)
		note_undecided(snapshot, selection->groups[i].pattern);
	frame_set_deinit(&matcher.frames);
	free(matcher.matches);
}

static void keep_top(struct view_snapshot *view, size_t top, bool into_other, enum sort_key sort)
{
	struct row other = { 0 };
	size_t kept = 0;

	for_each_row(row, view) {
		if (kept < top && (row->trace || !into_other)) {
			view->rows[kept++] = *row;
		} else if (into_other) {
			row_add(&other, row);
			row_deinit(row);
		} else {
			leave_out(&view->below_top, row, sort);
		}
	}
	if (into_other)
		view->rows[kept++] = other;
	view->row_count = kept;
}

void snapshot_keep_top(struct snapshot *snapshot, size_t top, bool into_other)
{
	snapshot->top = top;
	for_each_image(image, snapshot)
		for_each_view(view)
			if (top && image->views[view].row_count > top)
				keep_top(&image->views[view], top, into_other, snapshot->sort);
}

void snapshot_keep_images(struct snapshot *snapshot,
			  bool (*keep)(const struct image_snapshot *, const void *),
			  const void *context)
{
	size_t kept = 0;

	for_each_image(image, snapshot) {
		if (keep(image, context))
			snapshot->images[kept++] = *image;
		else
			image_snapshot_deinit(image);
	}
	snapshot->image_count = kept;
}
