/* What the guard knows of the targets. A family is a target together with the untraced processes
 * that descend from it, which have the same changes in the same files.
 *
 * The guard's main thread changes the table, and may read it freely. Its other threads lock it. */
#pragma once

#include "bpf/abi/guard.h"
#include "user/guard/protocol.h"

#include <pthread.h>

#define MAX_CHANGED_FILES 16

struct changed_file {
	struct guarded_file identity;
	struct shared_signatures *shared;
	const struct signature_set *signatures;
	/* The kernel has uprobes there for the target, so it may put their breakpoints back. */
	_Atomic bool has_uprobes;
	/* The image of the target that was last seen to map the file, and its user at the time. */
	_Atomic uint64_t mapped_in;
	_Atomic uid_t mapped_by;
};

struct family {
	uint32_t number;
	pid_t pid; /* of the target; or ANY_CARRIER */
	bool is_gated;
	bool is_retired;       /* the target is no longer traced, and its probes are off */
	unsigned empty_rounds; /* in a row, in which no member was found after it retired */
	struct changed_file files[MAX_CHANGED_FILES]; /* the latest last */
	size_t file_count;
	struct family *next;
};

struct families {
	pthread_rwlock_t lock;
	struct family *first;
	struct shared_signatures *signatures; /* processes that have the same file share them */
};

/* Whether the family's uprobes are for that process, and not merely inherited by it. */
static inline bool family_is_probed_in(const struct family *family, pid_t pid)
{
	return family->pid == pid || family->pid == ANY_CARRIER;
}

/* NULL if there is none. */
struct family *families_find(const struct families *families, uint32_t number);

/* Finds the family, or adds it. */
struct family *families_add(struct families *families, uint32_t number, pid_t pid);
void families_remove(struct families *families, struct family *family);

/* Adds the file, or replaces what was known of it. Without signatures, it keeps those it had. */
void families_note_file(struct families *families, struct family *family,
			const struct guarded_file *identity, const struct signature *signatures,
			size_t count);

/* Tells a carrier where the family's latest changes are. */
void family_fill_spans(const struct family *family, struct carrier *carrier);

typedef void uprobe_visitor(void *context, const struct mapping *mapping, uint64_t address);

/* Visits the sites in SPAN of the process's memory at which the family has uprobes. It goes by
 * inode numbers alone, and so opens no file. */
void family_visit_uprobes(const struct family *family, const struct process *process,
			  struct span span, uprobe_visitor *visit, void *context);
