#include "user/guard/cleanup.h"

#include "user/gate/gates.h"
#include "user/guard/repair_copies.h"
#include "user/guard/repair_in_place.h"

#include <sys/file.h>

/* A child that has neither exec'd nor exited by this age is likely to stay. */
#define CLEANING_AGE (200 * MILLISECOND)
#define RETRYING_INTERVAL (3 * SECOND)

#define SEARCHING_TIME SECOND

static struct error *take_gate_out(const struct process *process)
{
	struct gates *gates = NULL;
	struct error *error = gates_open(process, &gates) ?: gates_lock(gates) ?: gates_restore(gates);

	gates_close(gates);
	return error;
}

static void report(const struct cleanup *cleanup, struct error *error)
{
	struct notice notice = notice_of_error(error);

	notice_send(cleanup->service->notices, &notice);
}

static void report_gate_left(const struct cleanup *cleanup, const struct process *process,
			     struct error *error)
{
	if (!cleanup->is_last || !process_live_thread(process)) {
		error_destroy(error);
		return;
	}

	report(cleanup, error_remedy(error,
				     "It has inherited a gate, which is idle. Take that "
				     "out with `allocbpf restore -p %d`.",
				     process->pid));
}

/* Returns whether it is clean. The kernel takes the breakpoints of a retired process tree out
 * itself. A process that some allocbpf has claimed is left to that one. */
static bool clean(const struct cleanup *cleanup, struct repair *repair)
{
	const struct process_tree *tree = repair->tree;

	if (flock(repair->process.directory, LOCK_EX | LOCK_NB))
		return false;
	if (!tree->is_retired)
		repair_in_place(repair, ALL_ADDRESSES, BREAKPOINTS | SPARING_GLOBAL_UPROBES);
	repair_copies(repair, ALL_ADDRESSES, IN_CODE);

	struct error *error = tree->is_gated ? take_gate_out(&repair->process) : NULL;
	bool is_clean = !error;

	if (error)
		report_gate_left(cleanup, &repair->process, error);
	flock(repair->process.directory, LOCK_UN);
	return is_clean;
}

/* After this, nobody will hold the process when it makes a copy executable. */
static void sweep(struct cleanup *cleanup, struct repair *repair)
{
	repair_copies(repair, ALL_ADDRESSES, IN_CODE);
	repair->allowance = cleanup->data_allowance;
	repair_copies_in_data(repair);
	cleanup->data_allowance = repair->allowance;
}

static bool is_unchanged(const struct service *service, pid_t pid,
			 const struct patched_process *patched)
{
	struct patched_process current;

	return patched_get(service->programs, pid, &current) && current.born == patched->born;
}

/* Returns whether the patched process's changes are out, or it has gone. By the time that its
 * memory is open, it may have exec'd, or its pid may be another's. */
static bool work_on(struct cleanup *cleanup, struct process_tree *tree, pid_t pid,
		    const struct patched_process *patched)
{
	struct repair repair;
	bool is_done = true;

	if (pid == ALL_PROCESSES || !repair_begin(&repair, tree, pid, SEARCHING_TIME))
		return true;
	if (is_unchanged(cleanup->service, pid, patched)) {
		if (patched->state == PATCHED_CHILD)
			is_done = clean(cleanup, &repair);
		else
			sweep(cleanup, &repair);
	}
	repair_end(&repair);
	return is_done;
}

/* Moves the patched process on by one state, if it is time. Returns whether a later pass has more
 * to do.
 */
static bool advance(struct cleanup *cleanup, struct process_tree *tree, pid_t pid,
		    struct patched_process *patched)
{
	struct guard_programs *programs = cleanup->service->programs;
	bool is_last = cleanup->is_last;

	if (patched->state == PATCHED_CHILD) {
		if (!is_last && now() < patched->born + CLEANING_AGE)
			return true;
		if (work_on(cleanup, tree, pid, patched) || is_last)
			patched->state = PATCHED_CLEANING;
		else
			patched->born = now() + RETRYING_INTERVAL;
	} else if (patched->state == PATCHED_CLEANING && !tree->is_retired) {
		patched->state = PATCHED_CLEAN;
	} else if (!tree->is_retired) {
		return false;
	} else {
		work_on(cleanup, tree, pid, patched);
		patched_remove(programs, pid);
		return true;
	}
	patched_replace(programs, pid, patched);
	return true;
}

static void report_lost_children(struct cleanup *cleanup)
{
	uint64_t lost = cleanup->service->state->lost_children;

	if (!lost || cleanup->lost_children)
		return;
	cleanup->lost_children = lost;

	report(cleanup, error_new("They keep the probes until allocbpf ends, and a gate until "
				  "`allocbpf restore -p "
				  "PID`.",
				  "the targets have more than %d descendants, so some are not "
				  "cleaned of our probes",
				  MAX_PATCHED_PROCESSES));
}

/* One pass can miss a member: one that is forked during it, by another that then exits. */
static void remove_empty_trees(struct cleanup *cleanup)
{
	struct process_trees *trees = &cleanup->service->trees;

	for (struct process_tree *tree = trees->first, *next; tree; tree = next) {
		next = tree->next;
		cleanup->has_work_left |= tree->is_retired;
		if (tree->is_retired && tree->empty_passes++ == 2)
			process_trees_remove(trees, tree);
	}
}

void cleanup_run_pass(struct cleanup *cleanup)
{
	struct service *service = cleanup->service;
	uint64_t forks = service->state->forks;
	SCOPED pid_t *pids = NULL;
	struct patched_process patched;

	if (forks == cleanup->forks && !cleanup->has_work_left)
		return;
	cleanup->forks = forks;
	cleanup->data_allowance = DATA_ALLOWANCE;
	cleanup->has_work_left = false;
	for (size_t i = 0, count = patched_list(service->programs, &pids); i < count; i++) {
		cleanup->pause(cleanup->context);
		if (!patched_get(service->programs, pids[i], &patched))
			continue;

		struct process_tree *tree = process_trees_find(&service->trees, patched.tree);

		if (tree) {
			tree->empty_passes = 0;
			cleanup->has_work_left |= advance(cleanup, tree, pids[i], &patched);
		} else {
			patched_remove(service->programs, pids[i]);
		}
	}
	remove_empty_trees(cleanup);
	report_lost_children(cleanup);
}

void cleanup_retire(struct cleanup *cleanup, struct process_tree *tree)
{
	struct guard_programs *programs = cleanup->service->programs;
	struct patched_process patched;

	tree->is_retired = cleanup->has_work_left = true;
	for (size_t i = 0; i < tree->file_count; i++)
		tree->files[i].has_uprobes = false;
	if (!patched_get(programs, tree->pid, &patched) || patched.tree != tree->number)
		return;
	patched.state = PATCHED_CLEANING;
	patched_replace(programs, tree->pid, &patched);
}
