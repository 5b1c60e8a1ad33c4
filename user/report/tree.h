/* The call tree of a view's selected rows, for --tree and for Massif's format.
 *
 * Its root is the whole view, the root's branches are the frames that allocate, and a frame's
 * branches are its callers. Frames with the same function, file and line are one branch, and a
 * branch's value is always the sum of its callers' values. The tree is walked and never built,
 * so it takes memory for the rows and not for their frames. */
#pragma once

#include "user/profile/selection.h"
#include "user/report/frames.h"

enum branch_kind {
	BRANCH_ROOT,
	BRANCH_FRAME,
	BRANCH_OTHER, /* the row of stacks that were folded away */
	BRANCH_CUT,   /* where stacks that are not whole end */
	BRANCH_END,   /* where whole stacks end, if others go on from the same frame */
	BRANCH_SMALL, /* all the callers that are below the threshold */
};

struct branch {
	enum branch_kind kind;
	struct shown_frame frame;
	int64_t value; /* the values of the branch's callers add up to this */
	/* The number of callers; for BRANCH_SMALL, how many callers it stands for, which are not
	 * visited. */
	size_t caller_count;
	size_t depth;
	bool is_last, is_only; /* among its siblings */
};

struct tree {
	const struct names *names;
	const struct selected_view *view;
	enum sort_key sort; /* returns the figure of a row; rows for which it is 0 are left out */
	/* Callers below this fraction of the sum of all rows' absolute values are merged into one
	 * BRANCH_SMALL. */
	double threshold;
	/* Called for each branch before its callers, with the largest sibling first. If it returns
	 * false, the branch's callers are skipped. */
	bool (*visit)(const struct branch *branch, void *context);
	void *context;
	/* Gives the rows their values in the place of `sort`; or NULL. */
	int64_t (*value)(const struct row *row, void *context);
};

void tree_walk(const struct tree *tree);
