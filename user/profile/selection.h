/* A selection: the images and rows of one snapshot that are to be shown, in their order. An image
 * is one process from one exec to the next, and a row is one stack with its figures.
 *
 * It is an index of pointers into the snapshot, so narrowing or sorting it copies no row and
 * destroys none, and several selections of one snapshot can live at once. A row that sums others,
 * as for --group, belongs to the selection that made it. A view's own figures stay in the snapshot,
 * and cover all of its stacks, shown or not.
 *
 * A new selection has everything. report/criteria.h filters and ranks it, and every format is
 * written from one. The selections of one snapshot must be used by one thread at a time, because
 * naming the frames of one adds to what the others read. */
#pragma once

#include "user/profile/snapshot.h"

/* A summary of rows that are not shown. Only rows whose figure for the sort key is not 0 are
 * counted. */
struct left_out {
	size_t count;
	uint64_t value; /* the sum of their figures; in a comparison, cast it to int64_t */
};

struct selected_view {
	struct row **rows;
	size_t row_count;
	/* The rows that patterns left out, and those cut off by --top. */
	struct left_out filtered, below_top;
};

struct selected_image {
	const struct image_snapshot *image;
	struct selected_view views[VIEW_COUNT];
	uint64_t weight; /* the sum over the image's selected rows, by which processes are ranked */
};

struct selection {
	const struct snapshot *snapshot;
	struct selected_image *images;
	size_t image_count;
	enum sort_key sort;
	size_t top;	      /* how many rows, and ranked processes, were asked for; or 0 */
	bool selects_threads; /* rows were chosen by --thread */
	bool matches_stacks;  /* rows were chosen or summed by patterns */
	struct row **sums;    /* the rows from selection_new_sum(), which the selection owns */
	size_t sum_count;
	char **notes; /* the snapshot's notes, and then those from selecting and naming */
	size_t note_count;
	/* Allocbpf's own memory in bytes: the snapshot's figure, until naming measures it again. */
	uint64_t own_memory;
};

#define for_each_selected_image(each, selection)                   \
	for (struct selected_image * (each) = (selection)->images; \
	     (each) < (selection)->images + (selection)->image_count; (each)++)

#define for_each_selected_row(each, view)                    \
	for (struct row **each##_at = (view)->rows, *(each); \
	     each##_at < (view)->rows + (view)->row_count && ((each) = *each##_at); each##_at++)

/* Takes over one reference to SNAPSHOT. For a second selection, retain the first one's snapshot. */
struct selection *selection_create(const struct snapshot *snapshot);
void selection_destroy(struct selection *selection);

#define SCOPED_SELECTION __attribute__((cleanup(selection_destroy_scoped)))

static inline void selection_destroy_scoped(struct selection **selection)
{
	selection_destroy(*selection);
}

/* An empty row for row_add(), which lasts as long as the selection. */
struct row *selection_new_sum(struct selection *selection);

/* Adds a note for the reader of the report. The selection takes ownership of TEXT. */
void selection_note(struct selection *selection, char *text);

void left_out_add(struct left_out *left_out, const struct row *row, enum sort_key sort);

/* Keeps the first TOP rows of each view, or all for 0. With INTO_OTHER, the rest are summed with
 * the stacks that were folded away, so that the rows still add up. */
void selection_keep_top(struct selection *selection, size_t top, bool into_other);

void selection_keep_images(struct selection *selection,
			   bool (*keep)(const struct image_snapshot *, const void *),
			   const void *context);

/* The view for the formats that carry only one: the first that any selected image has. */
enum view_kind selection_main_view(const struct selection *selection);

/* Whether a view's rate of growth, which covers the last half of the run, is worth showing. It is
 * if it is more than noise beside the view's size, or if the user is looking at growth. */
bool view_is_moving(const struct selection *selection, const struct selected_image *selected,
		    enum view_kind kind);
