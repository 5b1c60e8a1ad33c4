#include "user/report/criteria.h"

#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/report/ranking.h"
#include "user/report/shorten.h"

#include <string.h>

#define NO_GROUP UINT32_MAX

/* What the patterns make of a frame, or of a stack. */
struct match {
	bool filter, ignore;
	uint32_t group; /* the first */
};

/* Each distinct frame is matched once. */
struct matcher {
	const struct criteria *criteria;
	const struct names *names;
	HASH_MAP(struct match) matches; /* by frame */
};

void criteria_add_group(struct criteria *criteria, struct pattern *pattern)
{
	struct place *place = xcalloc(1, sizeof(*place) + sizeof(*place->sources));

	place->source_count = 1;
	place->sources->function = text_printable(pattern_text(pattern));
	*APPEND(criteria->groups, criteria->group_count) = (struct group){ pattern, place };
}

void criteria_deinit(struct criteria *criteria)
{
	pattern_destroy(criteria->thread);
	pattern_destroy(criteria->filter);
	pattern_destroy(criteria->ignore);
	for (size_t i = 0; i < criteria->group_count; i++) {
		pattern_destroy(criteria->groups[i].pattern);
		free((char *)criteria->groups[i].place->sources->function);
		free(criteria->groups[i].place);
	}
	free(criteria->groups);
}

bool criteria_need_names(const struct criteria *criteria)
{
	return criteria->filter || criteria->ignore || criteria->group_count;
}

/* Where a pattern cannot be decided, the answer is the one that leaves the stack in view. */
static void match_text(const struct criteria *criteria, const char *text, struct match *match)
{
	if (criteria->filter && !match->filter)
		match->filter = pattern_matches(criteria->filter, text, true);
	if (criteria->ignore && !match->ignore)
		match->ignore = pattern_matches(criteria->ignore, text, false);
	for (uint32_t i = 0; i < MIN(criteria->group_count, match->group); i++)
		if (pattern_matches(criteria->groups[i].pattern, text, false))
			match->group = i;
}

static void note_undecided(struct selection *selection, struct pattern *pattern)
{
	if (!pattern || !pattern_take_undecided(pattern))
		return;

	SCOPED char *text = text_printable(pattern_text(pattern));

	selection_note(selection,
		       xasprintf("the pattern '%s' takes too long on some names, so their "
				 "stacks are shown whether or not they match: simplify it",
				 text));
}

static struct match match_frame(const struct matcher *matcher, uint64_t frame)
{
	const struct place *place = names_find(matcher->names, frame);
	const struct module_name *module = names_module(matcher->names, frame);
	struct match match = { .group = NO_GROUP };

	if (module && strstr(path_name(module->path), ".so"))
		match_text(matcher->criteria, path_name(module->path), &match);
	for (uint32_t i = 0; i < place->source_count; i++) {
		const char *function = place->sources[i].function;
		SCOPED char *shorter = function ? shorten_function(function) : NULL;

		if (function)
			match_text(matcher->criteria, function, &match);
		if (function && strcmp(shorter, function) != 0)
			match_text(matcher->criteria, shorter, &match);
	}
	return match;
}

static struct match match_trace(struct matcher *matcher, const struct trace *trace)
{
	struct match all = { .group = NO_GROUP };

	for_each_frame(at, trace) {
		const struct match *match = MAP_FIND_OR_PUT(&matcher->matches, at.frame,
							    match_frame(matcher, at.frame));

		all.filter |= match->filter;
		all.ignore |= match->ignore;
		all.group = MIN(all.group, match->group);
	}
	return all;
}

static struct trace *trace_for(const struct group *group)
{
	union trace_buffer buffer = { { .depth = 1, .end = WALK_ROOT } };

	buffer.trace.id = hash_add_text(0, group->place->sources->function);
	trace_pack(&buffer.trace, &(uint64_t){ group_frame(group->place) });
	return trace_copy(&buffer.trace);
}

static bool is_filtered(const struct criteria *criteria, const struct row *row, struct match match)
{
	return (criteria->filter && !match.filter) || match.ignore ||
	       (criteria->thread &&
		!(row->trace && pattern_matches(criteria->thread, row->trace->thread, true)));
}

static void select_rows(struct matcher *matcher, struct selection *selection,
			struct selected_view *view)
{
	const struct criteria *criteria = matcher->criteria;
	SCOPED struct row **sums = NEW_ARRAY(struct row *, criteria->group_count);
	size_t kept = 0;

	for_each_selected_row(row, view) {
		struct match match =
			match_trace(matcher, criteria_need_names(criteria) ? row->trace : NULL);

		if (is_filtered(criteria, row, match)) {
			left_out_add(&view->filtered, row, criteria->sort);
		} else if (match.group == NO_GROUP) {
			view->rows[kept++] = row;
		} else {
			struct row *sum = sums[match.group] =
				sums[match.group] ?: selection_new_sum(selection);

			sum->trace = sum->trace ?: trace_for(&criteria->groups[match.group]);
			row_add(sum, row);
		}
	}
	for (size_t i = 0; i < criteria->group_count; i++)
		if (sums[i])
			view->rows[kept++] = sums[i];
	view->row_count = kept;
}

void criteria_apply(const struct criteria *criteria, struct selection *selection)
{
	struct matcher matcher = { .criteria = criteria, .names = selection->snapshot->names };

	selection->selects_threads = criteria->thread;
	selection->matches_stacks = criteria->thread || criteria_need_names(criteria);
	for_each_selected_image(selected, selection)
		for_each_view(view)
			select_rows(&matcher, selection, &selected->views[view]);
	selection_rank(selection, criteria->sort, criteria->is_sort_given);
	note_undecided(selection, criteria->thread);
	note_undecided(selection, criteria->filter);
	note_undecided(selection, criteria->ignore);
	for (size_t i = 0; i < criteria->group_count; i++)
		note_undecided(selection, criteria->groups[i].pattern);
	hash_table_clear(&matcher.matches.table);
}
