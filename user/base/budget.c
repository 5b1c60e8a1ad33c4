#include "user/base/budget.h"

#include <malloc.h>

/* For a byte that a table grows by, up to two more are kept free for reports. */
#define LOAD_PER_BYTE 4

void total_budget_measure(struct total_budget *total)
{
	if (!total->measure)
		return;

	size_t listed = total->used + MIN(atomic_load(&total->copied), total->copies);

	total->resident = total->measure();
	total->unlisted = total->resident - MIN(total->resident, listed);
}

void total_budget_note_snapshot(struct total_budget *total)
{
	size_t resident = total->measure ? total->measure() : 0;

	total->copied = resident - MIN(resident, total->resident);
}

void total_budget_trim(struct total_budget *total)
{
	if (total->measure)
		malloc_trim(0);
	total_budget_measure(total);
}

void total_budget_schedule_review(struct total_budget *total)
{
	size_t step = MIN(total_budget_left(total) / LOAD_PER_BYTE, total->limit / 64);

	total->until_review = (ssize_t)MAX(step, total->limit / 1024);
}
