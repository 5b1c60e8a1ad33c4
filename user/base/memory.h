/* Allocation, scope guards, and the budgets by which tables draw on the pool.
 *
 * The pool keeps the tables within --max-memory, so malloc itself failing is not a case to recover
 * from: libiberty's xmalloc family ends the run, which leaves the targets unharmed. */
#pragma once

#include "user/base/pool.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

/* sys/param.h's evaluate twice, and a second read of a target's memory need not agree. */
#undef MIN
#undef MAX
#define MIN(left, right) CHOOSE(left, <, right, __COUNTER__)
#define MAX(left, right) CHOOSE(left, >, right, __COUNTER__)
#define CHOOSE(left, order, right, number) CHOOSE_AS(left, order, right, number)
#define CHOOSE_AS(left, order, right, number)                                                  \
	({                                                                                     \
		__typeof__((left) + (right)) first##number = (left), second##number = (right); \
		first##number order second##number ? first##number : second##number;           \
	})

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)xcalloc(count, sizeof(type)))

/* Adds an element to an array that only ever grows this way, and yields its address. */
#define APPEND(array, count)                                                          \
	((array) = with_room_for_one((array), (count), sizeof(__typeof__(*(array)))), \
	 &(array)[(count)++])

static inline void *with_room_for_one(void *array, size_t count, size_t element_size)
{
	return count & (count - 1) ? array : xrealloc(array, MAX(count * 2, 1) * element_size);
}

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* qsort, for arrays that may be empty and NULL. */
#define SORT(array, count, compare) \
	((count) ? qsort(array, count, sizeof(__typeof__(*(array))), compare) : (void)0)

#define SCOPED __attribute__((cleanup(free_scoped)))
#define SCOPED_FD __attribute__((cleanup(close_scoped)))
#define SCOPED_FILE __attribute__((cleanup(fclose_scoped)))

static inline void free_scoped(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_scoped(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void fclose_scoped(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* Moves a descriptor out of its scope guard. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* The account of one table. One thread uses each. */
struct budget {
	size_t limit;
	size_t used;
	struct pool *pool; /* which is charged too; or NULL */
};

/* For a table that may take all of the pool, as it gives way when that is full. */
static inline struct budget budget_in(struct pool *pool)
{
	return (struct budget){ .limit = SIZE_MAX, .pool = pool };
}

static inline void budget_charge(struct budget *budget, size_t bytes)
{
	budget->used += bytes;
	if (budget->pool) {
		budget->pool->used += bytes;
		budget->pool->until_review -= (ssize_t)bytes;
	}
}

static inline void budget_refund(struct budget *budget, size_t bytes)
{
	budget->used -= bytes;
	if (budget->pool)
		budget->pool->used -= bytes;
}

/* Whether little is left of its own limit, or of its pool. */
static inline bool budget_is_tight(const struct budget *budget)
{
	return budget->used > budget->limit / 8 * 7 ||
	       (budget->pool && pool_is_crowded(budget->pool));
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

/* Zeroed memory, or NULL if that would pass the budget's own limit. */
static inline void *budget_allocate(struct budget *budget, size_t size)
{
	return budget->used + footprint(size) > budget->limit ? NULL
							      : budget_overdraw(budget, size);
}

static inline void budget_free(struct budget *budget, void *memory, size_t size)
{
	if (memory)
		budget_refund(budget, footprint(size));
	free(memory);
}
