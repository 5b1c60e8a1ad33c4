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

static void halve(float *values, size_t count)
{
	for (size_t i = 1; i < count; i++)
		values[i] = i < count / 2 ? values[2 * i] : 0;
}

void history_record(struct history *history, const struct timeline *timeline, bool doubled,
		    const struct cost *cost, uint64_t resident_bytes, uint64_t peak_bytes)
{
	const uint32_t point = timeline->count - 1;
	uint32_t *born = history->born_bytes;

	if (doubled) {
		halve(history->live_bytes, ARRAY_SIZE(history->live_bytes));
		halve(history->live_count, ARRAY_SIZE(history->live_count));
		halve(history->peak_bytes, ARRAY_SIZE(history->peak_bytes));
		halve(history->resident_bytes, ARRAY_SIZE(history->resident_bytes));
		history->first_release = (history->first_release + 1) / 2;
		for (size_t i = 1; i < TIMELINE_POINTS; i++)
			born[i] = i < TIMELINE_POINTS / 2 ? born[2 * i - 1] + born[2 * i] : 0;
	}
	history->live_bytes[point] = (float)cost->live_bytes;
	history->live_count[point] = (float)cost->live_count;
	if (point % POINTS_PER_MARK == 0) {
		history->resident_bytes[point / POINTS_PER_MARK] = (float)resident_bytes;
		history->peak_bytes[point / POINTS_PER_MARK] = (float)peak_bytes;
	}
	born[point] = (uint32_t)cost->live_bytes;
	for (uint32_t i = 0; i < point; i++)
		born[point] -= born[i];
}

void history_add(struct history *sum, const struct history *part)
{
	for (size_t i = 0; i < TIMELINE_POINTS; i++) {
		sum->live_bytes[i] += part->live_bytes[i];
		sum->live_count[i] += part->live_count[i];
		sum->born_bytes[i] += part->born_bytes[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(sum->resident_bytes); i++) {
		sum->resident_bytes[i] += part->resident_bytes[i];
		sum->peak_bytes[i] += part->peak_bytes[i];
	}
	sum->longest_life = MAX(sum->longest_life, part->longest_life);
}
