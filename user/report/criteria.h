/* What the user asked to see: the patterns of --thread, --filter, --ignore and --group, and --sort.
 *
 * Applying the criteria to a selection, the list of rows to show (profile/selection.h), leaves out
 * the rows that do not match, sums those of each group, and ranks the rest. A pattern matches a
 * frame by its function, in full or as the text report shortens it, or by the name of its shared
 * library. */
#pragma once

#include "user/base/pattern.h"
#include "user/profile/selection.h"

struct group {
	struct pattern *pattern;
	struct place *place; /* the frame of the group's row, whose name is the pattern's text */
};

/* The patterns may be NULL. */
struct criteria {
	enum sort_key sort;
	/* The user gave --sort; if not, growing stacks come before those that only hold more. */
	bool is_sort_given;
	struct pattern *thread, *filter, *ignore;
	struct group *groups;
	size_t group_count;
};

/* Adds a group for --group. The criteria take ownership of PATTERN. */
void criteria_add_group(struct criteria *criteria, struct pattern *pattern);
void criteria_deinit(struct criteria *criteria);

/* Whether the frames must have their names before criteria_apply() is called. */
bool criteria_need_names(const struct criteria *criteria);

/* Filters, groups and ranks SELECTION, which must still have all of its rows. CRITERIA must outlive
 * the selection. */
void criteria_apply(const struct criteria *criteria, struct selection *selection);
