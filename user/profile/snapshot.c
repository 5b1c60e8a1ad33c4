#include "user/profile/snapshot.h"

#include "user/profile/scan.h"

size_t snapshot_bytes_for_view(const struct view *view)
{
	return view->stack_count * (sizeof(struct row) + INDEX_BYTES_PER_ROW) +
	       view->history_count * footprint(sizeof(struct history));
}

size_t snapshot_bytes_for_image(const struct image *image)
{
	const struct view *heap = &image->views[VIEW_HEAP];
	size_t blocks = image->blocks ? heap->cost.live_count : 0;
	size_t lists = 0, rows = 0;

	/* The list is sorted, which takes as much again. */
	if (image->options->list_blocks)
		lists = 2 * MIN(blocks, MAX_LISTED_BLOCKS + heap->stack_count) *
			sizeof(struct listed_block);
	/* The scan before the snapshot has gone by the time that the list is made. */
	lists = MAX(lists, MIN(blocks, BLOCK_SAMPLES) * SCAN_BYTES_PER_BLOCK);
	for_each_view(view)
		rows += snapshot_bytes_for_view(&image->views[view]);
	return sizeof(struct image_snapshot) + lists + rows +
	       image->regions.ranges.count * SNAPSHOT_BYTES_PER_REGION;
}

void image_drop_view(struct image_snapshot *image, enum view_kind view)
{
	for_each_row(row, &image->views[view])
		row_deinit(row);
	free(image->views[view].rows);
	image->views[view] = (struct view_snapshot){ 0 };
	image->facts.traced_from[view] = 0;
	/* The account rests on both views. */
	image->has_residency &= view != VIEW_PAGES;
	if (view == VIEW_HEAP)
		account_merge_heap(&image->account);
}

static void image_snapshot_deinit(struct image_snapshot *image)
{
	for_each_view(view)
		image_drop_view(image, view);
	for (size_t i = 0; i < image->region_count; i++)
		file_name_release(image->regions[i].file);
	free(image->regions);
	free(image->listed);
	free(image->parts);
}

const struct snapshot *snapshot_retain(const struct snapshot *snapshot)
{
	atomic_fetch_add(&((struct snapshot *)snapshot)->references, 1);
	return snapshot;
}

void snapshot_release(const struct snapshot *shared)
{
	struct snapshot *snapshot = (struct snapshot *)shared;

	if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
		return;
	for (size_t i = 0; i < snapshot->image_count; i++)
		image_snapshot_deinit(&snapshot->images[i]);
	for (size_t i = 0; i < snapshot->note_count; i++)
		free(snapshot->notes[i]);
	free(snapshot->notes);
	free(snapshot->unit_function);
	free(snapshot->images);
	if (snapshot->on_destroyed)
		snapshot->on_destroyed(snapshot->context);
	free(snapshot);
}

void snapshot_note(struct snapshot *snapshot, char *text)
{
	*APPEND(snapshot->notes, snapshot->note_count) = text;
}

enum accuracy view_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
			    enum view_kind view)
{
	enum accuracy accuracy = losses_accuracy(&image->views[view].losses);
	bool sampled = snapshot->sample_rate > 1 || image->facts.sample_bytes;

	return view_types[view].from_allocator && sampled ? MAX(accuracy, ACCURACY_SAMPLED)
							  : accuracy;
}

enum view_kind image_main_view(const struct image_snapshot *image)
{
	enum view_kind view = 0;

	while (view + 1 < VIEW_COUNT && !image_has_view(image, view))
		view++;
	return view;
}

enum accuracy image_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	enum accuracy worst = ACCURACY_EXACT;

	for_each_view(view)
		worst = MAX(worst, view_accuracy(snapshot, image, view));
	return worst;
}

static uint64_t time_between(const struct snapshot *snapshot, uint64_t from, uint64_t until)
{
	return until - MIN(until, MAX(from, snapshot->began));
}

uint64_t image_duration(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	return time_between(snapshot, image->facts.began, image_followed_until(snapshot, image));
}

uint64_t image_heap_duration(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	return time_between(snapshot, image->facts.traced_from[VIEW_HEAP],
			    image_traced_until(snapshot, image, VIEW_HEAP));
}

uint64_t image_time_into(const struct snapshot *snapshot, const struct image_snapshot *image,
			 uint64_t time)
{
	return time_between(snapshot, image->timeline.start, time);
}

struct losses image_losses(const struct image_snapshot *image)
{
	struct losses sum = { 0 };

	for_each_view(view)
		losses_add(&sum, &image->views[view].losses);
	return sum;
}
