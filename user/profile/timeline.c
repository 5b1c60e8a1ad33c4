#include "user/profile/timeline.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

void timeline_init(struct timeline *timeline, uint64_t start)
{
	*timeline = (struct timeline){ .start = start, .step = MILLISECOND, .count = 1 };
}

static struct point joined(const struct point *earlier, struct point later)
{
	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		later.high_bytes[view] = MAX(later.high_bytes[view], earlier->high_bytes[view]);
	return later;
}

bool timeline_add(struct timeline *timeline, const struct point *point)
{
	struct point *points = timeline->points;

	if (timeline->count < TIMELINE_POINTS) {
		points[timeline->count++] = *point;
		return false;
	}
	for (size_t i = 1; i < TIMELINE_POINTS / 2; i++)
		points[i] = joined(&points[2 * i - 1], points[2 * i]);
	points[TIMELINE_POINTS / 2] = joined(&points[TIMELINE_POINTS - 1], *point);
	timeline->count = TIMELINE_POINTS / 2 + 1;
	timeline->step *= 2;
	return true;
}

void history_halve(struct history *history, uint64_t inherited_bytes)
{
	for (size_t i = 1; i < TIMELINE_POINTS; i++)
		history->live_bytes[i] = i < TIMELINE_POINTS / 2 ? history->live_bytes[2 * i] : 0;
	history->inherited_bytes[0] = history->inherited_bytes[1];
	history->inherited_bytes[1] = (float)inherited_bytes;
}
