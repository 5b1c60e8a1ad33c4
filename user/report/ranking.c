#include "user/report/ranking.h"

#define MAX_SUSPECTS 8

/* The comparisons get pointers into a selection's index. */
static const struct row *row_at(const void *entry)
{
	return *(struct row *const *)entry;
}

static int by_value(const void *left_row, const void *right_row, void *sort)
{
	const struct row *left = row_at(left_row), *right = row_at(right_row);
	enum sort_key key = *(enum sort_key *)sort;
	int64_t left_size = llabs(row_value(left, key)), right_size = llabs(row_value(right, key));

	return COMPARE(right_size, left_size) ?:
	       COMPARE(right->cost.live_bytes, left->cost.live_bytes) ?:
	       COMPARE(right->cost.total_bytes, left->cost.total_bytes) ?:
	       COMPARE(trace_id(left->trace), trace_id(right->trace));
}

struct ranking {
	const struct view_snapshot *view;
	enum view_kind kind;
	enum sort_key sort;
	/* Rows with this verdict and at least this rate come first, the fastest of them first. */
	enum verdict verdict;
	double min_rate;
	uint64_t largest_suspect; /* its live bytes; 0 under --sort growth */
};

/* How fast a row takes memory. What is only reserved takes none, however fast it grows. */
static double growth_rate_of(const struct ranking *ranking, const struct row *row)
{
	return view_types[ranking->kind].is_reserved && ranking->view->has_resident_rates
		       ? row->trend.resident_rate
		       : MAX(row->trend.rate, row->trend.resident_rate);
}

static bool is_suspect(const struct ranking *ranking, const struct row *row)
{
	return row->trend.verdict == ranking->verdict &&
	       growth_rate_of(ranking, row) >= ranking->min_rate;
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

static int by_suspicion(const void *left_row, const void *right_row, void *context)
{
	const struct row *left = row_at(left_row), *right = row_at(right_row);
	struct ranking *ranking = context;
	int order =
		COMPARE(is_too_large_to_pass(ranking, right), is_too_large_to_pass(ranking, left))
			?: COMPARE(is_suspect(ranking, right), is_suspect(ranking, left));

	if (!order && (ranking->sort == SORT_GROWTH || is_suspect(ranking, left)))
		order = COMPARE(growth_rate_of(ranking, right), growth_rate_of(ranking, left));
	return order ?: by_value(left_row, right_row, &ranking->sort);
}

/* By default only the stacks that make up a good part of the growth go ahead of larger ones. If
 * none is known to grow, those that may go ahead, but only where some of the larger ones owe their
 * size to replacing older blocks. */
static struct ranking ranking_for(const struct selected_image *selected, enum view_kind kind,
				  enum sort_key sort)
{
	const struct view_snapshot *view = &selected->image->views[kind];
	struct ranking ranking = { view, kind, sort, VERDICT_GROWING, .min_rate = 0 };
	double growing = 0, rising = 0, maybe_replacing = 0;
	bool has_replacing = false;

	if (sort == SORT_GROWTH)
		return ranking;
	for_each_selected_row(row, &selected->views[kind]) {
		if (row->trend.verdict == VERDICT_GROWING)
			growing += growth_rate_of(&ranking, row);
		else if (row->trend.verdict == VERDICT_TOO_EARLY)
			*(row->trend.replacing ? &maybe_replacing : &rising) +=
				growth_rate_of(&ranking, row);
		has_replacing |= row->trend.replacing;
	}
	if (growing == 0 && has_replacing) {
		ranking.verdict = VERDICT_TOO_EARLY;
		growing = maybe_replacing;
	}
	ranking.min_rate = MAX((growing + rising) / MAX_SUSPECTS, 1);
	for_each_selected_row(row, &selected->views[kind])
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

static int by_possible_heap(const void *left, const void *right, void *selected)
{
	bool has_residency = image_knows_residency(((struct selected_image *)selected)->image);

	return COMPARE(possible_heap(row_at(right), has_residency),
		       possible_heap(row_at(left), has_residency))
		       ?: by_value(left, right, &(enum sort_key){ SORT_LIVE });
}

/* The pages view stands in for a heap that could not be probed, so the stacks that mapped that
 * heap must not be crowded out by libraries and reservations. */
static void rank_rows(const struct selection *selection, struct selected_image *selected,
		      enum view_kind kind, bool is_sort_given)
{
	struct selected_view *view = &selected->views[kind];
	struct ranking ranking = ranking_for(selected, kind, selection->sort);
	bool is_by_live = selection->sort == SORT_LIVE && !selection->snapshot->is_comparison;
	const size_t size = sizeof(struct row *);

	if (is_by_live && view_types[kind].has_parts && image_has_unprobed_growth(selected->image))
		qsort_r(view->rows, view->row_count, size, by_possible_heap, selected);
	else if (selection->sort == SORT_GROWTH || (is_by_live && !is_sort_given))
		qsort_r(view->rows, view->row_count, size, by_suspicion, &ranking);
	else
		qsort_r(view->rows, view->row_count, size, by_value, &ranking.sort);
}

static const struct image_facts *facts_of(const void *selected)
{
	return &((const struct selected_image *)selected)->image->facts;
}

static int by_process(const void *left, const void *right)
{
	return COMPARE(facts_of(left)->pid, facts_of(right)->pid)
		       ?: COMPARE(facts_of(right)->serial, facts_of(left)->serial);
}

/* What is only reserved says little of a process, so such a view counts by what is resident. */
static uint64_t weight_of(const struct selected_image *selected, enum sort_key sort)
{
	enum view_kind view = image_main_view(selected->image);
	bool by_resident = view_types[view].is_reserved && sort == SORT_LIVE &&
			   image_knows_residency(selected->image);
	uint64_t weight = 0;

	for_each_selected_row(row, &selected->views[view])
		weight += by_resident && !row->base ? row->resident_bytes
						    : (uint64_t)llabs(row_value(row, sort));
	return weight;
}

static int by_weight(const void *left_image, const void *right_image)
{
	const struct selected_image *left = left_image, *right = right_image;

	return COMPARE(ending_is_violent(facts_of(right)->ending), ending_is_violent(facts_of(left)->ending)) ?:
	       COMPARE(right->weight, left->weight) ?:
	       COMPARE(facts_of(right)->size.rss_bytes, facts_of(left)->size.rss_bytes) ?: by_process(left, right);
}

void selection_rank(struct selection *selection, enum sort_key sort, bool is_sort_given)
{
	selection->sort = sort;
	for_each_selected_image(selected, selection) {
		for_each_view(view)
			rank_rows(selection, selected, view, is_sort_given);
		selected->weight = weight_of(selected, sort);
	}
	SORT(selection->images, selection->image_count,
	     selection->snapshot->ranks_processes ? by_weight : by_process);
}
