/* Several selections of one snapshot, and how long that lives. */
#include "model.h"

#include "user/report/criteria.h"
#include "user/report/report.h"

#define STACKS 6

/* Stack N holds N blocks, and the more blocks, the fewer bytes. The odd ones are in "odd". */
static struct snapshot *snapshot_of(struct image *image, struct names *names)
{
	SCOPED struct place *place = xcalloc(1, sizeof(*place) + sizeof(*place->sources));

	place->source_count = 1;
	for (uint64_t stack = 1; stack <= STACKS; stack++) {
		place->frame = frame_in_module(0, stack);
		place->sources->function = stack % 2 ? "odd" : "even";
		names_put(names, place);
		for (uint64_t block = 0; block < stack; block++)
			allocate_at(image, stack << 32 | block << 24, MIB >> 2 * stack,
				    place->frame, 1);
	}

	struct snapshot *snapshot = snapshot_take(image->profile, SECOND, (struct scope){ 0 });

	snapshot_gather(snapshot);
	snapshot_judge(snapshot);
	snapshot->names = names;
	return snapshot;
}

static struct pattern *pattern_of(const char *text)
{
	struct pattern *pattern;

	assert_null(pattern_create(text, &pattern));
	return pattern;
}

static struct selection *selected(const struct snapshot *snapshot, const struct criteria *criteria,
				  size_t top, bool into_other)
{
	struct selection *selection = selection_create(snapshot_retain(snapshot));

	criteria_apply(criteria, selection);
	selection_keep_top(selection, top, into_other);
	return selection;
}

/* By their numbers of blocks, with a 0 at the end. */
static void assert_rows(const struct selection *selection, const uint64_t *counts)
{
	const struct selected_view *view = &selection->images->views[VIEW_HEAP];
	size_t count = 0;

	while (counts[count])
		count++;
	assert_int_equal(view->row_count, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(view->rows[i]->cost.live_count, counts[i]);
}

static char *json_of(const struct selection *selection)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	json_write(stream, selection, &(struct report_style){ 0 });
	fclose(stream);
	return text;
}

static void selections_of_one_snapshot_live_side_by_side(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	struct names *names = names_create(MIB);
	const struct snapshot *snapshot = snapshot_of(image, names);
	const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];
	const size_t size = heap->row_count * sizeof(*heap->rows);
	SCOPED struct row *rows_before = xmemdup(heap->rows, size, size);
	struct criteria largest_odd = { SORT_LIVE, true, .filter = pattern_of("odd") };
	struct criteria most_blocks = { SORT_COUNT, .is_sort_given = true };

	criteria_add_group(&most_blocks, pattern_of("odd"));

	struct selection *first = selected(snapshot, &largest_odd, 2, false);
	SCOPED char *alone = json_of(first);
	struct selection *second = selected(snapshot, &most_blocks, 2, true);
	SCOPED char *beside = json_of(first);

	assert_rows(first, (uint64_t[]){ 1, 3, 0 });
	assert_int_equal(first->images->views[VIEW_HEAP].filtered.count, 3);
	assert_int_equal(first->images->views[VIEW_HEAP].below_top.value, 5 * (MIB >> 10));
	assert_rows(second, (uint64_t[]){ 1 + 3 + 5, 6, 4 + 2, 0 });
	assert_string_equal(alone, beside);
	selection_destroy(first);
	assert_rows(second, (uint64_t[]){ 1 + 3 + 5, 6, 4 + 2, 0 });
	selection_destroy(second);
	assert_int_equal(heap->row_count, STACKS);
	assert_memory_equal(heap->rows, rows_before, size);
	snapshot_release(snapshot);
	criteria_deinit(&largest_odd);
	criteria_deinit(&most_blocks);
	profile_destroy(image->profile);
	names_destroy(names);
}

static bool is_not_wanted(const struct image_snapshot *image, const void *unused)
{
	return false;
}

static void the_last_selection_gives_the_room_back(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	struct names *names = names_create(MIB);
	struct snapshot *draft = snapshot_of(image, names);
	int destroyed = 0;

	draft->on_destroyed = count_withdrawal;
	draft->context = &destroyed;

	struct selection *first = selection_create(draft);
	struct selection *second = selection_create(snapshot_retain(first->snapshot));

	profile_destroy(image->profile);
	selection_keep_images(first, is_not_wanted, NULL);
	selection_note(first, xstrdup("only in the first"));
	selection_destroy(first);
	assert_int_equal(destroyed, 0);

	SCOPED char *json = json_of(second);

	assert_non_null(strstr(json, "\"live_count\":21,"));
	assert_non_null(strstr(json, "\"function\":\"even\""));
	assert_non_null(strstr(json, "\"notes\":[]"));
	selection_destroy(second);
	assert_int_equal(destroyed, 1);
	names_destroy(names);
}

RUN_TESTS(TEST(selections_of_one_snapshot_live_side_by_side),
	  TEST(the_last_selection_gives_the_room_back))
