#include "user/base/pool.h"

#include "user/base/memory.h"

#include <malloc.h>

/* For a byte that a table grows by, up to two more are kept free for reports. */
#define LOAD_PER_BYTE 4

void pool_measure(struct pool *pool)
{
	if (!pool->measure)
		return;

	size_t listed = pool->used + MIN(atomic_load(&pool->copied), pool->copies);

	pool->resident = pool->measure();
	pool->unlisted = pool->resident - MIN(pool->resident, listed);
}

void pool_note_copy(struct pool *pool)
{
	size_t resident = pool->measure ? pool->measure() : 0;

	pool->copied = resident - MIN(resident, pool->resident);
}

void pool_trim(const struct pool *pool)
{
	if (pool->measure)
		malloc_trim(0);
}

void pool_schedule_review(struct pool *pool)
{
	size_t step = MIN(pool_room(pool) / LOAD_PER_BYTE, pool->limit / 64);

	pool->until_review = (ssize_t)MAX(step, pool->limit / 1024);
}
