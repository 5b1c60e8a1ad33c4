#include "user/profile/selection.h"

#include "user/base/clock.h"

#include <math.h>

#define MOVING_SHARE 100

struct selection *selection_create(const struct snapshot *snapshot)
{
	struct selection *selection = NEW(struct selection);

	selection->snapshot = snapshot;
	selection->own_memory = snapshot->own_memory;
	selection->images = NEW_ARRAY(struct selected_image, snapshot->image_count);
	for_each_image(image, snapshot) {
		struct selected_image *selected = &selection->images[selection->image_count++];

		selected->image = image;
		for_each_view(kind) {
			struct selected_view *view = &selected->views[kind];

			view->rows = NEW_ARRAY(struct row *, image->views[kind].row_count);
			for_each_row(row, &image->views[kind])
				view->rows[view->row_count++] = row;
		}
	}
	for (size_t i = 0; i < snapshot->note_count; i++)
		selection_note(selection, xstrdup(snapshot->notes[i]));
	return selection;
}

static void selected_image_deinit(const struct selected_image *selected)
{
	for_each_view(view)
		free(selected->views[view].rows);
}

void selection_destroy(struct selection *selection)
{
	for_each_selected_image(selected, selection)
		selected_image_deinit(selected);
	for (size_t i = 0; i < selection->sum_count; i++) {
		row_deinit(selection->sums[i]);
		free(selection->sums[i]);
	}
	for (size_t i = 0; i < selection->note_count; i++)
		free(selection->notes[i]);
	free(selection->images);
	free(selection->sums);
	free(selection->notes);
	snapshot_release(selection->snapshot);
	free(selection);
}

struct row *selection_new_sum(struct selection *selection)
{
	return *APPEND(selection->sums, selection->sum_count) = NEW(struct row);
}

void selection_note(struct selection *selection, char *text)
{
	*APPEND(selection->notes, selection->note_count) = text;
}

void left_out_add(struct left_out *left_out, const struct row *row, enum sort_key sort)
{
	left_out->count += row_value(row, sort) != 0;
	left_out->value += row_value(row, sort);
}

static void keep_top_rows(struct selection *selection, struct selected_view *view, bool into_other)
{
	struct row *other = into_other ? selection_new_sum(selection) : NULL;
	size_t kept = 0;

	for_each_selected_row(row, view) {
		if (kept < selection->top && (row->trace || !other))
			view->rows[kept++] = row;
		else if (other)
			row_add(other, row);
		else
			left_out_add(&view->below_top, row, selection->sort);
	}
	if (other)
		view->rows[kept++] = other;
	view->row_count = kept;
}

void selection_keep_top(struct selection *selection, size_t top, bool into_other)
{
	selection->top = top;
	for_each_selected_image(selected, selection)
		for_each_view(view)
			if (top && selected->views[view].row_count > top)
				keep_top_rows(selection, &selected->views[view], into_other);
}

void selection_keep_images(struct selection *selection,
			   bool (*keep)(const struct image_snapshot *, const void *),
			   const void *context)
{
	size_t kept = 0;

	for_each_selected_image(selected, selection) {
		if (keep(selected->image, context))
			selection->images[kept++] = *selected;
		else
			selected_image_deinit(selected);
	}
	selection->image_count = kept;
}

enum view_kind selection_main_view(const struct selection *selection)
{
	enum view_kind view = VIEW_COUNT - 1;

	for_each_selected_image(selected, selection)
		view = MIN(view, image_main_view(selected->image));
	return view;
}

bool view_is_moving(const struct selection *selection, const struct selected_image *selected,
		    enum view_kind kind)
{
	const struct view_snapshot *view = &selected->image->views[kind];
	double change = fabs(view->rate) *
			in_seconds(image_duration(selection->snapshot, selected->image)) / 2;

	for_each_selected_row(row, &selected->views[kind])
		if (row->trend.verdict == VERDICT_GROWING)
			return true;
	return fabs(view->rate) >= 1 && (selection->sort == SORT_GROWTH ||
					 MOVING_SHARE * change >= (double)view->cost.live_bytes);
}
