/* What the user asked to see: the patterns of --thread, --filter, --ignore and --group, and --sort.
 *
 * Applying the criteria to a selection leaves out the rows that do not match, sums those of each
 * group, and ranks the rest. A pattern matches a frame by its function, in full or as the text
 * report shortens it, or by the name of its shared library. */
#pragma once

#include "user/base/pattern.h"
#include "user/profile/selection.h"

struct group {
	struct pattern *pattern;
	struct place *place; /* named as the pattern is */
};

/* The patterns may be NULL. */
struct criteria {
	enum sort_key sort;
	bool is_sort_given; /* if not, the stacks that grow come before those that only hold more */
	struct pattern *thread, *filter, *ignore;
	struct group *groups;
	size_t group_count;
};

/* Takes over PATTERN. */
void criteria_add_group(struct criteria *criteria, struct pattern *pattern);
void criteria_deinit(struct criteria *criteria);

/* Whether the selection must be named first. */
bool criteria_need_names(const struct criteria *criteria);

/* For a selection that still has all of its rows. CRITERIA must outlive it. */
void criteria_apply(const struct criteria *criteria, struct selection *selection);
