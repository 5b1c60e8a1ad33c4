/* The one pool of memory that all tables draw on: what --max-memory leaves beside the BPF maps.
 *
 * A table takes what it needs without asking. Now and then the pool's owner reviews it, at a moment
 * when no table is in the middle of a change, and has some give way if it is over its limit. A
 * review also measures the process, because freed memory may stay resident and libraries keep no
 * accounts. Reviews come closer together as the pool fills, so it is never far over.
 *
 * One thread uses a pool, but for the two atomic members. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct pool {
	size_t limit;
	size_t min_scratch;
	/* The anonymous memory of the process, in bytes. NULL leaves the accounts unchecked. */
	size_t (*measure)(void);
	void (*review)(void *context);
	void *context;

	size_t used; /* by the tables, by their own accounts */
	/* As of the last review. */
	size_t resident;
	size_t unlisted;   /* resident, but in no table and no snapshot */
	size_t copies;	   /* kept free for the next snapshot */
	size_t scratch;	   /* kept free for naming frames and writing a report */
	size_t fair_share; /* in a crowded pool, a table of this size grows no further */
	ssize_t until_review;

	/* While a snapshot exists. */
	atomic_size_t copied; /* how much of `copies` it has made resident */
	atomic_size_t lent;   /* to its report, beyond the scratch */
};

/* All that is taken or spoken for. */
static inline size_t pool_load(const struct pool *pool)
{
	return pool->used + pool->unlisted + pool->copies + pool->scratch + pool->lent;
}

static inline size_t pool_room(const struct pool *pool)
{
	size_t load = pool_load(pool);

	return load < pool->limit ? pool->limit - load : 0;
}

static inline bool pool_is_crowded(const struct pool *pool)
{
	return pool_room(pool) < pool->limit / 8;
}

/* Reviews the pool if that is due. Any table may shrink meanwhile, and any stack may go. */
static inline void pool_keep(struct pool *pool)
{
	if (__builtin_expect(pool->until_review < 0, 0))
		pool->review(pool->context);
}

/* Brings `resident` and `unlisted` up to date. */
void pool_measure(struct pool *pool);

/* All that has become resident since the last review is a snapshot. */
void pool_note_copy(struct pool *pool);

/* Any thread may say that the snapshot has gone. */
static inline void pool_end_snapshot(struct pool *pool)
{
	pool->copied = pool->lent = 0;
}

/* Gives the pages that malloc holds free back to the kernel. */
void pool_trim(const struct pool *pool);

/* Sets how much the tables may grow before the next review. */
void pool_schedule_review(struct pool *pool);
