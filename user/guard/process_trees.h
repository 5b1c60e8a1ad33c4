/* What the guard knows of the targets: which files we have changed in each, and how.
 *
 * A process tree is one target together with the untraced processes that descend from it. They
 * have inherited its code, so they have the same changes in the same files. Only the guard's
 * main thread changes the table, and it may read it freely. The other threads take the lock to
 * read.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). An image is one program in a process, from one exec to the next. A site is an
 * instruction that has a uprobe. */
#pragma once

#include "bpf/abi/guard.h"
#include "user/guard/protocol.h"

#include <pthread.h>

#define MAX_CHANGED_FILES 16

struct changed_file {
	struct guarded_file identity;
	struct signature_set *signatures;
	/* The kernel has uprobes there for the target, so it may put their breakpoints back. */
	_Atomic bool has_uprobes;
	/* The image of the target that was last seen to map the file, and its user at the time. */
	_Atomic uint64_t mapped_in;
	_Atomic uid_t mapped_by;
};

struct process_tree {
	uint32_t number;
	pid_t pid; /* of the target; or ALL_PROCESSES */
	bool is_gated;
	bool is_retired; /* the target is no longer traced, and its probes are off */
	/* How many cleanup passes in a row have found no member since the tree was retired. */
	unsigned empty_passes;
	struct changed_file files[MAX_CHANGED_FILES]; /* the latest last */
	size_t file_count;
	struct process_tree *next;
};

struct process_trees {
	pthread_rwlock_t lock;
	struct process_tree *first;
	struct signature_set *signatures; /* processes that have the same file share them */
};

/* Whether the process tree's uprobes are for that process, and not merely inherited by it. */
static inline bool process_tree_is_probed_in(const struct process_tree *tree, pid_t pid)
{
	return tree->pid == pid || tree->pid == ALL_PROCESSES;
}

/* Returns the process tree with this NUMBER, or NULL if there is none. */
struct process_tree *process_trees_find(const struct process_trees *trees, uint32_t number);

/* Finds the process tree, or adds it. */
struct process_tree *process_trees_add(struct process_trees *trees, uint32_t number, pid_t pid);
void process_trees_remove(struct process_trees *trees, struct process_tree *tree);

/* Adds the file, or replaces what was known of it. Without signatures, it keeps those it had. */
void process_trees_note_file(struct process_trees *trees, struct process_tree *tree,
			     const struct guarded_file *identity,
			     const struct signature *signatures, size_t count);

/* Fills in where the tree's latest changes are, for BPF. */
void process_tree_fill_spans(const struct process_tree *tree, struct patched_process *patched);

/* Returns how many uprobes the tree has within SPAN of MAPPING. *ADDRESSES must start as NULL, and
 * gets an array of their addresses, which the caller frees. This goes by inode numbers alone, and
 * so opens no file. */
size_t process_tree_find_uprobes(const struct process_tree *tree, const struct mapping *mapping,
				 struct span span, uint64_t **addresses);
