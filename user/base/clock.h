/* Time, always in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND ((uint64_t)1000000)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

/* Reads CLOCK in nanoseconds. Returns 0 for the CPU clock of a process that is gone. */
static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* The current time on the monotonic clock, which BPF also uses to stamp its records. */
static inline uint64_t now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Returns TIME plus SPAN. A SPAN of 0 means "no limit", as it does in the options, and gives
 * NEVER. */
static inline uint64_t time_after(uint64_t time, uint64_t span)
{
	return span && span < NEVER - time ? time + span : NEVER;
}

/* Returns the timeout that makes poll() wait until the time DUE, or as long as poll() can wait. */
static inline int milliseconds_until(uint64_t due)
{
	uint64_t time = now(), left = due > time ? (due - time - 1) / MILLISECOND + 1 : 0;

	return left < INT32_MAX ? (int)left : INT32_MAX;
}

static inline double in_seconds(uint64_t time)
{
	return (double)time / SECOND;
}
