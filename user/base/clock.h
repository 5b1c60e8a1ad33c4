/* Time, always in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND ((uint64_t)1000000)
#define SECOND (1000 * MILLISECOND)

/* 0 for the clock of a process that is gone. */
static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* The clock that records carry. */
static inline uint64_t now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline double in_seconds(uint64_t time)
{
	return (double)time / SECOND;
}
