#include "user/report/tree.h"

/* Several times what the deepest stack has with its inlined calls. It bounds the recursion. */
#define MAX_TREE_DEPTH 2048

/* How far outward the walk has come in the frames of one row. */
struct position {
	struct frame_cursor cursor;
	enum branch_kind kind;
	uint64_t key;
	int64_t value;
};

/* The positions of the rows that pass through one branch. */
struct row_group {
	struct position *first;
	size_t count;
	int64_t value;
};

/* A saved profile may hold any figures. */
static int64_t add(int64_t left, int64_t right)
{
	return (int64_t)((uint64_t)left + (uint64_t)right);
}

static uint64_t key_of(const struct shown_frame *frame)
{
	const struct source *source = frame->source;

	if (!source->function)
		return hash_word(frame->word);
	/* There is one copy of each name, and of each runtime's frame. */
	return hash_add(hash_add(hash_word((uintptr_t)source->function), (uintptr_t)source->file),
			source->line);
}

static void advance(const struct tree *tree, struct position *position, size_t depth)
{
	const struct trace *trace = position->cursor.trace;
	struct shown_frame frame;

	if (depth == MAX_TREE_DEPTH)
		position->kind = BRANCH_CUT;
	else if (frames_next(tree->names, &position->cursor, &frame))
		position->kind = BRANCH_FRAME;
	else if (!trace)
		position->kind = BRANCH_OTHER;
	else
		position->kind = trace_cut_reason(trace) ? BRANCH_CUT : BRANCH_END;
	position->key = position->kind == BRANCH_FRAME ? key_of(&frame) : position->kind;
}

DEFINE_ORDER(by_key, struct position, it->key)

static int by_value(const void *left_group, const void *right_group)
{
	const struct row_group *left = left_group, *right = right_group;

	return COMPARE(magnitude(right->value), magnitude(left->value))
		       ?: COMPARE(trace_id(left->first->cursor.trace),
				  trace_id(right->first->cursor.trace));
}

/* Moves each row one frame outward, and groups the rows by that frame, the largest group first. */
static struct row_group *split(const struct tree *tree, const struct row_group *all, size_t depth,
			       size_t *count)
{
	struct row_group *groups = NULL;

	for (size_t i = 0; i < all->count; i++)
		advance(tree, &all->first[i], depth);
	SORT(all->first, all->count, by_key);
	for (size_t i = 0; i < all->count; i++) {
		if (!i || all->first[i].key != all->first[i - 1].key)
			*APPEND(groups, *count) = (struct row_group){ .first = &all->first[i] };
		groups[*count - 1].count++;
		groups[*count - 1].value = add(groups[*count - 1].value, all->first[i].value);
	}
	SORT(groups, *count, by_value);
	return groups;
}

static void visit(const struct tree *tree, double least, struct branch branch,
		  const struct row_group *group)
{
	bool goes_on = branch.kind == BRANCH_ROOT || branch.kind == BRANCH_FRAME;
	size_t count = 0, large = 0;
	SCOPED struct row_group *callers =
		goes_on ? split(tree, group, branch.depth, &count) : NULL;

	if (count == 1 && callers->first->kind == BRANCH_END)
		count = 0;
	while (large < count && (double)magnitude(callers[large].value) >= least)
		large++;
	branch.caller_count = large + (large < count);
	if (!tree->visit(&branch, tree->context))
		return;

	struct branch caller = { .depth = branch.depth + 1, .is_only = branch.caller_count == 1 };

	for (size_t i = 0; i < large; i++) {
		caller.kind = callers[i].first->kind;
		if (caller.kind == BRANCH_FRAME)
			caller.frame = frames_current(tree->names, &callers[i].first->cursor);
		caller.value = callers[i].value;
		caller.is_last = i + 1 == branch.caller_count;
		visit(tree, least, caller, &callers[i]);
	}
	if (large == count)
		return;
	caller =
		(struct branch){ BRANCH_SMALL, .caller_count = count - large, .depth = caller.depth,
				 .is_last = true, .is_only = caller.is_only };
	for (size_t i = large; i < count; i++)
		caller.value = add(caller.value, callers[i].value);
	tree->visit(&caller, tree->context);
}

void tree_walk(const struct tree *tree)
{
	SCOPED struct position *positions = NEW_ARRAY(struct position, tree->view->row_count);
	struct row_group all = { .first = positions };
	double weight = 0;

	for_each_selected_row(row, tree->view) {
		int64_t value =
			tree->value ? tree->value(row, tree->context) : row_value(row, tree->sort);

		if (value)
			positions[all.count++] =
				(struct position){ .cursor.trace = row->trace, .value = value };
		all.value = add(all.value, value);
		weight += (double)magnitude(value);
	}
	visit(tree, tree->threshold * weight,
	      (struct branch){ BRANCH_ROOT, .value = all.value, .is_last = true }, &all);
}
