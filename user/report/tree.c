#include "user/report/tree.h"

/* Several times what the deepest stack has with its inlined calls. It bounds the recursion. */
#define MAX_TREE_DEPTH 2048

/* A row, on its way out through its frames. */
struct climber {
	struct frame_cursor cursor;
	enum branch_kind kind;
	uint64_t key;
	int64_t value;
};

/* The climbers that take one branch. */
struct party {
	struct climber *first;
	size_t count;
	int64_t value;
};

/* A saved profile may hold any figures. */
static int64_t add(int64_t left, int64_t right)
{
	return (int64_t)((uint64_t)left + (uint64_t)right);
}

static uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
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

static void climb(const struct tree *tree, struct climber *climber, size_t depth)
{
	const struct trace *trace = climber->cursor.trace;
	struct shown_frame frame;

	if (depth == MAX_TREE_DEPTH)
		climber->kind = BRANCH_CUT;
	else if (frames_next(tree->names, &climber->cursor, &frame))
		climber->kind = BRANCH_FRAME;
	else if (!trace)
		climber->kind = BRANCH_OTHER;
	else
		climber->kind = trace_cut_reason(trace) ? BRANCH_CUT : BRANCH_END;
	climber->key = climber->kind == BRANCH_FRAME ? key_of(&frame) : climber->kind;
}

static int by_key(const void *left, const void *right)
{
	return COMPARE(((const struct climber *)left)->key, ((const struct climber *)right)->key);
}

static uint64_t id_of(const struct party *party)
{
	return party->first->cursor.trace ? party->first->cursor.trace->id : 0;
}

static int by_value(const void *left_party, const void *right_party)
{
	const struct party *left = left_party, *right = right_party;

	return COMPARE(magnitude(right->value), magnitude(left->value))
		       ?: COMPARE(id_of(left), id_of(right));
}

/* Takes each climber a step on, and returns the parties that they form, the largest first. */
static struct party *split(const struct tree *tree, const struct party *all, size_t depth,
			   size_t *count)
{
	struct party *parties = NULL;

	for (size_t i = 0; i < all->count; i++)
		climb(tree, &all->first[i], depth);
	SORT(all->first, all->count, by_key);
	for (size_t i = 0; i < all->count; i++) {
		if (!i || all->first[i].key != all->first[i - 1].key)
			*APPEND(parties, *count) = (struct party){ .first = &all->first[i] };
		parties[*count - 1].count++;
		parties[*count - 1].value = add(parties[*count - 1].value, all->first[i].value);
	}
	SORT(parties, *count, by_value);
	return parties;
}

static void visit(const struct tree *tree, double least, struct branch branch,
		  const struct party *party)
{
	bool goes_on = branch.kind == BRANCH_ROOT || branch.kind == BRANCH_FRAME;
	size_t count = 0, large = 0;
	SCOPED struct party *callers = goes_on ? split(tree, party, branch.depth, &count) : NULL;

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
	SCOPED struct climber *climbers = NEW_ARRAY(struct climber, tree->view->row_count);
	struct party all = { .first = climbers };
	double weight = 0;

	for_each_selected_row(row, tree->view) {
		int64_t value = tree->value(row, tree->context);

		if (value)
			climbers[all.count++] =
				(struct climber){ .cursor.trace = row->trace, .value = value };
		all.value = add(all.value, value);
		weight += (double)magnitude(value);
	}
	visit(tree, tree->threshold * weight,
	      (struct branch){ BRANCH_ROOT, .value = all.value, .is_last = true }, &all);
}
