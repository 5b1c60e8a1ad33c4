/* The account of a process's RSS: a breakdown of how it has changed since tracing began.
 *
 * The kernel counts three parts of RSS: anonymous memory, shared memory and files. The last two are
 * taken as it gives them. Anonymous memory is divided by who holds it, which takes a scan of the
 * process's pages (scan.h). The latest scan stays in the profile, so it outlives the process. */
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

/* The bytes of anonymous and shared memory, including anonymous memory that is swapped out. */
static inline int64_t memory_in_use(const struct memory_size *size)
{
	return (int64_t)(size->anonymous_bytes + size->shared_bytes + size->swap_bytes);
}

static inline uint64_t memory_size_of_files(const struct memory_size *size)
{
	return size->rss_bytes - MIN(size->rss_bytes, size->anonymous_bytes + size->shared_bytes);
}

/* What the latest scan found. The signed fields are changes in resident anonymous memory since the
 * account began, in bytes, and are divided as in struct rss_account. */
struct residency {
	uint64_t time; /* when the scan was made; 0 before the first scan */
	/* The kernel's counters when the account began, and at the scan. */
	struct memory_size start, size;
	int64_t heap, allocator, mappings;
	int64_t older_blocks; /* the part of `heap` that is in blocks older than the trace */
};

/* The five terms from `heap` to `unexplained` are changes in bytes, and add up to the change in
 * RSS. */
struct rss_account {
	struct memory_size start;
	int64_t heap; /* the resident part of the live blocks */
	/* What the allocator holds beyond the live blocks; without a heap view, all that it
	 * holds. */
	int64_t allocator;
	int64_t mappings; /* other anonymous memory, and all shared memory */
	int64_t files;
	int64_t unexplained;
	/* These three are not terms of the sum. `shared` is a part of `mappings`, `older_blocks` is
	 * a part of `heap`, and `swap` is the change in swapped-out memory, which RSS does not
	 * count. */
	int64_t shared, older_blocks, swap;
	/* How old the scan was, in nanoseconds, when the process ended or else when the snapshot
	 * was taken. */
	uint64_t age;
	bool is_outdated; /* the process has grown by much since the scan */
	/* The bytes that were resident, when the account began, in mappings older than the
	 * trace. */
	uint64_t older_at_start[MEMORY_KIND_COUNT];
};

/* Returns the account of a process whose counters are SIZE at TIME. Any change in its anonymous
 * memory since the scan goes under `unexplained`. */
struct rss_account account_of_residency(const struct residency *residency,
					const struct memory_size *size, uint64_t time);

/* Moves the `heap` term into the `allocator` term, for a process whose blocks are not known. */
void account_merge_heap(struct rss_account *account);
