/* The account of a process's RSS: why it is not what it was when tracing began.
 *
 * The kernel counts three parts of RSS: anonymous memory, shared memory and files. The last two
 * are taken as it gives them. Anonymous memory is divided by who holds it, which takes a scan of
 * the process's pages (scan.h). The latest scan stays in the profile, so it outlives the process.
 */
#pragma once

#include "user/profile/regions.h"

/* The kernel's counters for one process. */
struct memory_size {
	uint64_t rss_bytes;
	uint64_t anonymous_bytes, shared_bytes; /* parts of RSS; the rest of it is files */
	uint64_t swap_bytes;			/* anonymous memory that is swapped out */
};

/* A profile that an earlier release saved has RSS alone. */
static inline bool memory_size_has_parts(const struct memory_size *size)
{
	return size->anonymous_bytes || size->swap_bytes || !size->rss_bytes;
}

/* All but files, whether it is resident or swapped out. */
static inline int64_t memory_in_use(const struct memory_size *size)
{
	return (int64_t)(size->anonymous_bytes + size->shared_bytes + size->swap_bytes);
}

static inline uint64_t memory_size_of_files(const struct memory_size *size)
{
	return size->rss_bytes - MIN(size->rss_bytes, size->anonymous_bytes + size->shared_bytes);
}

/* What the latest scan found, as changes in resident anonymous memory since the start. */
struct residency {
	uint64_t time; /* 0 before the first scan */
	struct memory_size start, size;
	int64_t heap, allocator, mappings;
	int64_t older_blocks; /* the part of `heap` that is in blocks older than the trace */
};

/* The five terms add up to the change in RSS. */
struct rss_account {
	struct memory_size start;
	int64_t heap;	   /* the resident part of the live blocks */
	int64_t allocator; /* what it holds beyond them; without a heap view, all that it holds */
	int64_t mappings;  /* other anonymous memory, and all shared memory */
	int64_t files;
	int64_t unexplained;
	/* These are no terms of their own: a part of `mappings`, a part of `heap`, and the change
	 * in what is swapped out, which is no part of RSS. */
	int64_t shared, older_blocks, swap;
	uint64_t age; /* of the scan, at the process's end or else at the time of the snapshot */
	bool is_outdated; /* the process has grown by much since the scan */
	/* What was resident of the mappings older than the trace. */
	uint64_t older_at_start[MEMORY_KIND_COUNT];
};

/* The account for a process that has come to have SIZE at TIME. Whatever its anonymous memory has
 * done since the scan is unexplained. */
struct rss_account account_of_residency(const struct residency *residency,
					const struct memory_size *size, uint64_t time);

/* Counts the heap with its allocator, for a process whose blocks are not known. */
void account_merge_heap(struct rss_account *account);
