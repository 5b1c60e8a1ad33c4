/* The changes since a baseline, as stacks come and go. */
#include "model.h"

#include "user/daemon/baseline.h"

#define STACKS 3000
#define ADDRESSES 500

static struct baseline baseline_at(struct image *image, uint64_t time)
{
	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, time);
	struct baseline baseline;

	assert_true(baseline_init(&baseline, snapshot, VIEW_HEAP, -1));
	snapshot_release(snapshot);
	total_budget_end_snapshot(&image->profile->total);
	return baseline;
}

/* What was done to each stack, by its number. */
struct course {
	uint64_t seed;
	struct cost changes[STACKS];
	uint64_t holders[ADDRESSES]; /* each block's stack; or 0 */
};

static void play(struct image *image, struct course *course)
{
	memset(course->changes, 0, sizeof(course->changes));
	for (int step = 0; step < 4000; step++) {
		uint64_t slot = random_below(&course->seed, ADDRESSES), address = 4096 * (slot + 1);
		uint64_t *stack = &course->holders[slot];

		if (*stack) {
			image_release(image, address, 1);
			course->changes[*stack].live_bytes -= *stack;
			*stack = 0;
		} else {
			*stack = 1 + random_below(&course->seed, STACKS - 1);
			allocate_at(image, address, *stack, *stack, 1);
			course->changes[*stack].live_bytes += *stack;
			course->changes[*stack].total_bytes += *stack;
		}
	}
}

/* The rows always add up to what was done. Each is exact by itself unless stacks were evicted. */
static void check_changes(size_t budget_bytes, bool evicts)
{
	struct image *image = new_image(budget_bytes, NULL);
	SCOPED struct course *course = NEW(struct course);
	struct cost done = { 0 }, shown = { 0 };

	play(image, course);

	struct baseline baseline = baseline_at(image, 1);

	play(image, course);

	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, 2);
	const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];

	baseline_subtract(&baseline, snapshot);
	assert_int_equal(heap->losses.counts[LOSS_EVICTED] > 0, evicts);
	for (size_t i = 0; i < STACKS; i++)
		cost_add(&done, &course->changes[i]);
	for_each_row(row, heap) {
		const struct cost *truth = &course->changes[trace_first_frame(row->trace)];

		cost_add(&shown, &row->cost);
		assert_true((int64_t)row->cost.total_bytes >= 0);
		assert_true(!row->trace || row->cost.total_bytes <= truth->total_bytes);
		assert_true(evicts || (row->trace && row->cost.live_bytes == truth->live_bytes));
	}
	assert_int_equal(shown.total_bytes, done.total_bytes);
	assert_int_equal(shown.live_bytes, done.live_bytes);
	baseline_deinit(&baseline);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

static void each_stack_has_its_change(void **state)
{
	check_changes(ROOMY, false);
}

static void evicted_stacks_are_settled_in_the_other_row(void **state)
{
	check_changes(512 * KIB, true);
}

static void a_heap_that_began_anew_counts_from_zero(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	allocate_at(image, 4096, 100, 1, 1);

	struct baseline baseline = baseline_at(image, 1);

	image_restart_heap(image, 2);
	image->facts.traced_from[VIEW_HEAP] = 2;
	allocate_at(image, 4096, 300, 1, 2);

	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, 3);
	const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];

	baseline_subtract(&baseline, snapshot);
	assert_int_equal(heap->row_count, 1);
	assert_int_equal(heap->rows->cost.total_bytes, 300);
	baseline_deinit(&baseline);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

RUN_TESTS(TEST(each_stack_has_its_change), TEST(evicted_stacks_are_settled_in_the_other_row),
	  TEST(a_heap_that_began_anew_counts_from_zero))
