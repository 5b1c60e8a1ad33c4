/* One visit of the guard's to one process, to put a file's own bytes back wherever our changes
 * to them are found.
 *
 * This opens the process's memory, and settles which files' bytes may be written there: only
 * those of a file that the process maps, or has mapped since its last exec. repair_in_place.h
 * and repair_copies.h then do the writing. A search stops at the visit's deadline.
 *
 * guard.h says what the guard is for. A process tree is a target together with its untraced
 * descendants. */
#pragma once

#include "user/guard/process_trees.h"
#include "user/remote/memory.h"

#define ALL_ADDRESSES ((struct span){ 0, UINT64_MAX })

struct repair {
	const struct process_tree *tree;
	struct process process;
	struct memory *memory;
	FILE *pagemap;
	uint64_t deadline;  /* when a search gives up, in monotonic nanoseconds */
	uint64_t allowance; /* how many more bytes a search may read */
	/* The process tree's files, a bit for each, whose changes have been undone in some copy. */
	uint32_t copied;
	/* The address of each of the tree's files in this process. Under --all, or just after an
	 * exec, the tree itself may not know it. */
	uint64_t addresses[MAX_CHANGED_FILES];
	bool has_repaired_in_place;
	bool seeks_saved_bytes; /* sets has_saved_bytes in struct excerpt */
	uint32_t files;		/* a bit for each file whose signatures apply to this process */
};

/* Begins a visit that may search for TIME_LIMIT nanoseconds. Returns false if the process has gone.
 * For a target, this also notes in the tree which files it maps now. Once the process has exited or
 * exec'd, nothing more is read or written. */
bool repair_begin(struct repair *repair, struct process_tree *tree, pid_t pid, uint64_t time_limit);
void repair_end(struct repair *repair);

static inline struct span overlap(struct span span, const struct mapping *mapping)
{
	return (struct span){ MAX(span.start, mapping->start), MIN(span.end, mapping->end) };
}

/* Whether this is a mapping of the file itself, and of a part of it that has been changed. */
static inline bool maps_changes(const struct mapping *mapping, const struct guarded_file *file)
{
	return mapping->inode == file->inode && !mapping->shared &&
	       mapping->file_offset < file->changed.end &&
	       file->changed.start < mapping->file_offset + (mapping->end - mapping->start);
}
