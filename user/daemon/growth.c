#include "user/daemon/growth.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

/* It takes less to go on growing than to start: this fraction of the size, in each calm time. */
#define PROGRESS_DIVISOR 16

static void start(struct growth *growth, uint64_t time)
{
	*growth = (struct growth){ .began = time };
	for (int i = 0; i < GROWTH_SCALES; i++)
		growth->scales[i].floor = UINT64_MAX;
}

static void close_period(struct scale *scale, bool is_first, uint64_t size)
{
	if (scale->floor < scale->last_floor)
		scale->score -= MIN(scale->score, scale->last_floor - scale->floor);
	else if (!is_first)
		scale->score += MIN(scale->floor - scale->last_floor, howmany(size, GROWTH_STEPS));
	scale->last_floor = scale->floor;
	scale->floor = UINT64_MAX;
}

/* True if some scale has seen enough. */
static bool close_periods(struct growth *growth, uint64_t size)
{
	uint64_t length = 1;
	bool enough = false;

	growth->periods++;
	for (int i = 0; i < GROWTH_SCALES && !(growth->periods % length); i++) {
		close_period(&growth->scales[i], growth->periods == length, size);
		enough |= growth->scales[i].score >= size;
		length *= GROWTH_SCALE_FACTOR;
	}
	return enough;
}

static void judge(struct growth *growth, const struct growth_limits *limits, uint64_t time)
{
	uint64_t floor = growth->scales->floor;
	double rise = (double)floor - (double)growth->scales->last_floor;

	if (growth->periods)
		growth->rate += (rise / in_seconds(time - growth->began) - growth->rate) /
				(double)MIN(growth->periods, GROWTH_STEPS);
	growth->began = time;

	bool enough = close_periods(growth, limits->size);

	if (growth->growing ? floor >= growth->mark + limits->size / PROGRESS_DIVISOR : enough) {
		growth->growing = true;
		growth->mark = floor;
		growth->rose = time;
	} else if (growth->growing && time - growth->rose >= limits->calm_time) {
		start(growth, time);
	}
}

bool growth_see(struct growth *growth, const struct growth_limits *limits, uint64_t time,
		uint64_t bytes)
{
	if (!growth->began)
		start(growth, time);

	bool ended = time - growth->began >= limits->period;

	if (ended)
		judge(growth, limits, time);
	for (int i = 0; i < GROWTH_SCALES; i++)
		growth->scales[i].floor = MIN(growth->scales[i].floor, bytes);
	return ended;
}
