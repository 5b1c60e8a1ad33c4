/* Narrowing a snapshot to the rows that were asked for, and ranking them.
 *
 * A view's own figures go on covering all of its stacks. A pattern matches a frame by its function,
 * in full or as the text report shortens it, or by the name of its shared library. */
#pragma once

#include "user/base/pattern.h"
#include "user/profile/snapshot.h"

struct group {
	struct pattern *pattern;
	struct place *place; /* named as the pattern is */
};

/* The patterns may be NULL. */
struct selection {
	enum sort_key sort;
	bool is_sort_given; /* if not, the stacks that grow come before those that only hold more */
	struct pattern *thread, *filter, *ignore;
	struct group *groups;
	size_t group_count;
};

/* Takes over PATTERN. */
void selection_add_group(struct selection *selection, struct pattern *pattern);
void selection_deinit(struct selection *selection);

/* Whether the snapshot must be named first. */
bool selection_needs_names(const struct selection *selection);

/* SELECTION must outlive the snapshot. */
void snapshot_select(struct snapshot *snapshot, const struct selection *selection);

/* Keeps the first TOP rows of each view, or all for 0. With INTO_OTHER, the rest go to the row of
 * stacks that were folded away, so that the rows still add up. */
void snapshot_keep_top(struct snapshot *snapshot, size_t top, bool into_other);

void snapshot_keep_images(struct snapshot *snapshot,
			  bool (*keep)(const struct image_snapshot *, const void *),
			  const void *context);
