#include "user/daemon/baseline.h"

#include "user/base/hash.h"
#include "user/base/temp_output.h"

#include <sys/mman.h>

struct figures {
	uint64_t total_count, total_bytes, live_count, live_bytes, resident_bytes;
};

/* Of one row, or of a whole view. */
struct baseline_entry {
	uint64_t key;
	struct figures figures;
};

/* The entries are sorted in memory, which takes two pointers more for each. */
_Static_assert(sizeof(struct baseline_entry) + 2 * sizeof(void *) <= SCRATCH_BYTES_PER_ROW, "");

static struct figures figures_of(const struct cost *cost, uint64_t resident_bytes)
{
	return (struct figures){ cost->total_count, cost->total_bytes, cost->live_count,
				 cost->live_bytes, resident_bytes };
}

static struct figures minus(struct figures left, struct figures right)
{
	return (struct figures){
		left.total_count - right.total_count,	    left.total_bytes - right.total_bytes,
		left.live_count - right.live_count,	    left.live_bytes - right.live_bytes,
		left.resident_bytes - right.resident_bytes,
	};
}

/* A view that has begun anew has another key, as it counts from zero again. */
static uint64_t view_identity(const struct image_snapshot *image, enum view_kind view)
{
	return hash_add(hash_word(image->facts.serial), image->facts.traced_from[view]);
}

static uint64_t row_identity(uint64_t view, const struct row *row)
{
	return hash_add(hash_add(view, row->stack), row->trace->id);
}

DEFINE_ORDER(by_key, uint64_t, *it)

bool baseline_init(struct baseline *baseline, const struct snapshot *snapshot, enum view_kind view,
		   int directory)
{
	size_t room = snapshot->image_count, count = 0;

	for_each_image(image, snapshot)
		room += image->views[view].row_count;

	SCOPED struct baseline_entry *entries = NEW_ARRAY(struct baseline_entry, room);

	for_each_image(image, snapshot) {
		const struct view_snapshot *whole = &image->views[view];
		uint64_t key = view_identity(image, view);

		entries[count++] =
			(struct baseline_entry){ key,
						 figures_of(&whole->cost, whole->resident_bytes) };
		for_each_row(row, whole)
			if (row->trace)
				entries[count++] =
					(struct baseline_entry){ row_identity(key, row),
								 figures_of(&row->cost,
									    row->resident_bytes) };
	}
	SORT(entries, count, by_key);
	*baseline = (struct baseline){ .view = view, .taken = snapshot->taken };
	if (!count)
		return true;

	SCOPED_FILE FILE *temp = temp_output_open(directory);

	if (!temp || fwrite(entries, sizeof(*entries), count, temp) < count ||
	    temp_output_finish(temp) < 0)
		return false;

	/* The mapping outlives the descriptor. */
	void *mapped = mmap(NULL, count * sizeof(*entries), PROT_READ, MAP_SHARED, fileno(temp), 0);

	if (mapped == MAP_FAILED)
		return false;
	baseline->entries = mapped;
	baseline->count = count;
	return true;
}

void baseline_deinit(struct baseline *baseline)
{
	if (baseline->count)
		munmap((void *)baseline->entries, baseline->count * sizeof(*baseline->entries));
	*baseline = (struct baseline){ 0 };
}

/* A total that has fallen is that of a stack which was evicted and has come back, so all of it is
 * new. */
static struct figures change_in(const struct baseline *baseline, uint64_t key, struct figures later)
{
	const struct baseline_entry *earlier =
		SEARCH(&key, baseline->entries, baseline->count, by_key);

	return earlier && earlier->figures.total_count <= later.total_count &&
			       earlier->figures.total_bytes <= later.total_bytes
		       ? minus(later, earlier->figures)
		       : later;
}

/* False if nothing has changed. */
static bool set_change(struct row *row, struct figures change)
{
	row->cost = (struct cost){ .total_count = change.total_count,
				   .total_bytes = change.total_bytes,
				   .live_count = change.live_count,
				   .live_bytes = change.live_bytes };
	row->resident_bytes = change.resident_bytes;
	return change.total_count || change.total_bytes || change.live_count || change.live_bytes ||
	       change.resident_bytes;
}

static void subtract_from_view(const struct baseline *baseline, uint64_t key,
			       struct view_snapshot *view)
{
	struct figures rest =
		change_in(baseline, key, figures_of(&view->cost, view->resident_bytes));
	struct row other = { 0 };
	size_t kept = 0;

	for_each_row(row, view) {
		struct figures change = { 0 };

		if (row->trace)
			change = change_in(baseline, row_identity(key, row),
					   figures_of(&row->cost, row->resident_bytes));
		rest = minus(rest, change);
		if (set_change(row, change))
			view->rows[kept++] = *row;
		else
			row_deinit(row);
	}
	if (set_change(&other, rest)) {
		view->rows = xrealloc(view->rows, (kept + 1) * sizeof(other));
		view->rows[kept++] = other;
	}
	view->row_count = kept;
}

void baseline_subtract(const struct baseline *baseline, struct snapshot *snapshot)
{
	for_each_image(image, snapshot)
		subtract_from_view(baseline, view_identity(image, baseline->view),
				   &image->views[baseline->view]);
}
