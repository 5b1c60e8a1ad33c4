#include "user/daemon/climb.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

#define STEP_BYTES (256 * KIB)
#define SHORTEST_CLIMB SECOND

/* A climb is taken to go on for at most this many times as long as it has been measured. */
#define EXTRAPOLATION 16

/* The rate is of the last two to four growth periods, or of the last steps if those are rarer. */
#define WINDOW_PERIODS 2

/* A climb is over after this many times its longest pause, and at least a window. */
#define PAUSES_TO_END 3

static uint64_t patience(const struct climb *climb, const struct growth_limits *limits)
{
	if (climb->step_count < 2)
		return limits->calm_time;
	return MIN(MAX(WINDOW_PERIODS * limits->period, PAUSES_TO_END * climb->longest_pause),
		   limits->calm_time);
}

bool climb_see(struct climb *climb, const struct growth_limits *limits, uint64_t time,
	       uint64_t bytes)
{
	climb->recent_high = MAX(climb->recent_high, bytes);
	if (!climb->last.time) {
		climb->last = (struct step){ time, bytes };
	} else if (time - climb->last.time > patience(climb, limits)) {
		/* A high that it has stayed below for the calm time is no longer the one to pass.
		 */
		bool is_calm = time - climb->last.time > limits->calm_time;

		*climb = (struct climb){
			.last = { time, MIN(climb->last.bytes,
					    is_calm ? climb->recent_high : UINT64_MAX) },
		};
	}
	if (bytes < climb->last.bytes + STEP_BYTES)
		return false;

	const struct step step = { time, bytes };

	if (climb->step_count++)
		climb->longest_pause = MAX(climb->longest_pause, time - climb->last.time);
	else
		climb->newer = climb->older = step;
	if (time - climb->newer.time >= WINDOW_PERIODS * limits->period) {
		climb->older = climb->newer;
		climb->newer = step;
	}
	climb->last = step;
	climb->recent_high = 0;
	return true;
}

double climb_rate(const struct climb *climb)
{
	if (climb->step_count < 2)
		return 0;
	return (double)(climb->last.bytes - climb->older.bytes) /
	       in_seconds(MAX(climb->last.time - climb->older.time, 1));
}

void climb_judge(struct climb *climb, const struct growth_limits *limits, uint64_t room)
{
	uint64_t measured = climb->last.time - climb->older.time;
	uint64_t horizon = MIN(WARNING_PERIODS * limits->period, EXTRAPOLATION * measured);

	/* It takes less to stay in danger than to get there, so the verdict does not flicker. */
	if (climb->in_danger)
		horizon *= 2;
	climb->in_danger = measured >= SHORTEST_CLIMB &&
			   (double)room < climb_rate(climb) * in_seconds(horizon);
}
