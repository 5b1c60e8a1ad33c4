/* Accounting for allocbpf's own memory, so that it stays within --max-memory.
 *
 * There are two levels. The total budget is what --max-memory leaves beside the BPF maps. Each
 * table has a budget of its own, which counts what that table uses and charges the total too.
 *
 * A table takes what it needs without asking. Now and then, at a moment when no table is in the
 * middle of a change, the owner of the total budget reviews it, and shrinks some tables if it is
 * over its limit (profile/eviction.h). A review also measures the process, because freed memory may
 * stay resident and libraries keep no accounts. Reviews come closer together as the total fills, so
 * it is never far over.
 *
 * One thread uses a total budget and all that is charged to it, except for the atomic members. */
#pragma once

#include "user/base/memory.h"

#include <stdatomic.h>

struct total_budget {
	size_t limit;
	size_t min_scratch;
	/* Returns the anonymous memory of the process, in bytes. If NULL, nothing is measured. */
	size_t (*measure)(void);
	void (*review)(void *context);
	void *context;

	size_t used; /* by the tables, by their own accounts */
	/* In bytes, as of the last review. */
	size_t resident;
	size_t unlisted;   /* resident, but in no table and no snapshot */
	size_t copies;	   /* kept free for the next snapshot */
	size_t scratch;	   /* kept free for naming frames and writing a report */
	size_t fair_share; /* while the total is tight, a table of this size grows no further */
	bool was_tight;
	ssize_t until_review; /* the bytes that may be charged before the next review is due */

	/* In bytes, while a snapshot exists. */
	atomic_size_t copied; /* how much of `copies` it has made resident */
	atomic_size_t lent;   /* what its report may use of the free memory, beyond `scratch` */
};

/* All that is in use or is being kept free. */
static inline size_t total_budget_load(const struct total_budget *total)
{
	return total->used + total->unlisted + total->copies + total->scratch + total->lent;
}

static inline size_t total_budget_left(const struct total_budget *total)
{
	return total->limit - MIN(total_budget_load(total), total->limit);
}

static inline bool total_budget_is_tight(const struct total_budget *total)
{
	return total_budget_left(total) < total->limit / 8;
}

/* Runs a review if one is due. That may shrink any table and evict any stored call stack, so the
 * caller must keep no pointer to one. */
static inline void total_budget_enforce(struct total_budget *total)
{
	if (__builtin_expect(total->until_review < 0, 0))
		total->review(total->context);
}

/* Brings `resident` and `unlisted` up to date. */
void total_budget_measure(struct total_budget *total);

/* Notes that all that has become resident since the last review is a snapshot. */
void total_budget_note_snapshot(struct total_budget *total);

/* Notes that the snapshot has been freed. Any thread may call it. */
static inline void total_budget_end_snapshot(struct total_budget *total)
{
	total->copied = total->lent = 0;
}

/* Gives the pages that malloc holds free back to the kernel, and measures again. */
void total_budget_trim(struct total_budget *total);

/* Sets how much the tables may grow before the next review. */
void total_budget_schedule_review(struct total_budget *total);

/* The account of one table. */
struct budget {
	size_t limit;
	size_t used;
	struct total_budget *total; /* which is charged too; or NULL */
};

/* For a table with no limit of its own, which a review shrinks when the total is used up. */
static inline struct budget budget_in(struct total_budget *total)
{
	return (struct budget){ .limit = SIZE_MAX, .total = total };
}

static inline void budget_charge(struct budget *budget, size_t bytes)
{
	budget->used += bytes;
	if (budget->total) {
		budget->total->used += bytes;
		budget->total->until_review -= (ssize_t)bytes;
	}
}

static inline void budget_refund(struct budget *budget, size_t bytes)
{
	budget->used -= bytes;
	if (budget->total)
		budget->total->used -= bytes;
}

/* Whether little is left of its own limit, or of the total. */
static inline bool budget_is_tight(const struct budget *budget)
{
	return budget->used > budget->limit / 8 * 7 ||
	       (budget->total && total_budget_is_tight(budget->total));
}

/* What malloc spends on a block of SIZE. */
static inline size_t footprint(size_t size)
{
	return roundup(size + sizeof(size_t), 16);
}

/* Zeroed memory, whatever the budget's limit says. */
static inline void *budget_overdraw(struct budget *budget, size_t size)
{
	budget_charge(budget, footprint(size));
	return xcalloc(1, size);
}

static inline void budget_free(struct budget *budget, void *memory, size_t size)
{
	if (memory)
		budget_refund(budget, footprint(size));
	free(memory);
}
