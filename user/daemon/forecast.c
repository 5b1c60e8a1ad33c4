#include "user/daemon/forecast.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

#define STEP_BYTES (256 * KIB)
#define SHORTEST_RISE SECOND

/* A rise is taken to go on for at most this many times as long as it has been measured. */
#define EXTRAPOLATION 16

/* The rate is of the last two to four growth periods, or of the last steps if those are rarer. */
#define WINDOW_PERIODS 2

/* A rise is over after this many times its longest pause, and at least a window. */
#define PAUSES_TO_END 3

static uint64_t idle_limit(const struct forecast *forecast, const struct growth_limits *limits)
{
	if (forecast->step_count < 2)
		return limits->calm_time;
	return MIN(MAX(WINDOW_PERIODS * limits->period, PAUSES_TO_END * forecast->longest_pause),
		   limits->calm_time);
}

bool forecast_add_sample(struct forecast *forecast, const struct growth_limits *limits,
			 uint64_t time, uint64_t bytes)
{
	forecast->recent_high = MAX(forecast->recent_high, bytes);
	if (!forecast->last.time) {
		forecast->last = (struct step){ time, bytes };
	} else if (time - forecast->last.time > idle_limit(forecast, limits)) {
		/* A high that it has stayed below for the calm time is no longer the one to pass.
		 */
		bool is_calm = time - forecast->last.time > limits->calm_time;

		*forecast = (struct forecast){
			.last = { time, MIN(forecast->last.bytes,
					    is_calm ? forecast->recent_high : UINT64_MAX) },
		};
	}
	if (bytes < forecast->last.bytes + STEP_BYTES)
		return false;

	const struct step step = { time, bytes };

	if (forecast->step_count++)
		forecast->longest_pause = MAX(forecast->longest_pause, time - forecast->last.time);
	else
		forecast->newer = forecast->older = step;
	if (time - forecast->newer.time >= WINDOW_PERIODS * limits->period) {
		forecast->older = forecast->newer;
		forecast->newer = step;
	}
	forecast->last = step;
	forecast->recent_high = 0;
	return true;
}

double forecast_rate(const struct forecast *forecast)
{
	if (forecast->step_count < 2)
		return 0;
	return (double)(forecast->last.bytes - forecast->older.bytes) /
	       in_seconds(MAX(forecast->last.time - forecast->older.time, 1));
}

void forecast_update(struct forecast *forecast, const struct growth_limits *limits,
		     uint64_t headroom)
{
	uint64_t measured = forecast->last.time - forecast->older.time;
	uint64_t horizon = MIN(WARNING_PERIODS * limits->period, EXTRAPOLATION * measured);

	/* It takes less to stay near the limit than to get there, so the verdict does not flicker.
	 */
	if (forecast->near_limit)
		horizon *= 2;
	forecast->near_limit = measured >= SHORTEST_RISE &&
			       (double)headroom < forecast_rate(forecast) * in_seconds(horizon);
}
