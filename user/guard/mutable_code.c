#include "user/guard/mutable_code.h"

#include "user/guard/repair.h"

/* Longer than a hold, so that the call which announced the code has been made by then. */
#define REVIEWING_INTERVAL (2 * LONGEST_HOLD)

struct code_owner {
	pid_t pid;
	uint32_t tree;
	uint64_t due; /* when its mappings are to be looked at again */
};

static bool has_mutable_code(const struct process *process, struct span becoming_code)
{
	for_each_mapping(mapping, process) {
		struct span part = overlap(becoming_code, mapping);

		if ((mapping->executable && (mapping->writable || mapping->shared)) ||
		    (part.start < part.end && mapping->shared))
			return true;
	}
	return false;
}

/* The hold is of no use against a gate's jumps. */
static bool can_help(const struct mutable_code *code, const struct process_tree *tree)
{
	return !tree->is_gated && guard_programs_can_watch_lookups(code->programs);
}

static struct code_owner *find_owner(const struct mutable_code *code,
				     const struct process_tree *tree, pid_t pid)
{
	for (size_t i = 0; i < code->count; i++)
		if (code->owners[i].pid == pid && code->owners[i].tree == tree->number)
			return &code->owners[i];
	return NULL;
}

void mutable_code_expect(struct mutable_code *code, const struct process_tree *tree, pid_t pid)
{
	if (!can_help(code, tree))
		return;
	pthread_mutex_lock(&code->lock);

	struct code_owner *owner = find_owner(code, tree, pid) ?: APPEND(code->owners, code->count);

	*owner = (struct code_owner){ pid, tree->number, now() + REVIEWING_INTERVAL };
	guard_programs_watch_lookups(code->programs);
	pthread_mutex_unlock(&code->lock);
}

void mutable_code_look_for(struct mutable_code *code, const struct process_tree *tree,
			   const struct process *process, struct span becoming_code)
{
	pthread_mutex_lock(&code->lock);

	bool is_known = find_owner(code, tree, process->pid);

	pthread_mutex_unlock(&code->lock);
	if (!is_known && can_help(code, tree) && has_mutable_code(process, becoming_code))
		mutable_code_expect(code, tree, process->pid);
}

static bool still_has_mutable_code(const struct code_owner *owner)
{
	struct process process;

	if (!process_try_open(&process, owner->pid))
		return false;

	bool answer = has_mutable_code(&process, (struct span){ 0 });

	process_close(&process);
	return answer;
}

/* The lock is let go while mappings are read, as that may sleep and a held thread may be waiting.
 * Other threads only add owners and put their reviews off. */
void mutable_code_review(struct mutable_code *code, const struct process_trees *trees)
{
	pthread_mutex_lock(&code->lock);
	for (size_t i = code->count; i--;) {
		struct code_owner owner = code->owners[i];
		bool is_traced = process_trees_find(trees, owner.tree);

		if (is_traced && now() < owner.due)
			continue;
		pthread_mutex_unlock(&code->lock);

		bool stays = is_traced && still_has_mutable_code(&owner);

		pthread_mutex_lock(&code->lock);
		if (stays)
			code->owners[i].due = now() + REVIEWING_INTERVAL;
		else if (code->owners[i].due == owner.due)
			code->owners[i] = code->owners[--code->count];
	}
	if (!code->count)
		guard_programs_ignore_lookups(code->programs);
	pthread_mutex_unlock(&code->lock);
}
