/* Switching a process's heap probes on and off, so that on average they cost no more than
 * max-overhead. Each stretch of time with the probes on is called a turn.
 *
 * What the probes cost is a debt, counted in the time that the process must run for that cost to
 * come to max-overhead. For example, at 1%, a cost of 10 ms is a debt of one second. A turn ends
 * when the debt is two growth periods (growth.h), and the next begins when it is paid.
 *
 * A short turn may fall between two bursts of a leak. So for a process that is near its memory
 * limit, a turn goes on until it has seen the memory grow, or until the debt reaches the
 * configuration's calm-time. Each turn begins the heap view anew, so one that has seen growth is
 * not followed by another just before the limit is reached. */
#pragma once

#include "user/daemon/growth.h"

/* A process's memory at one moment. */
struct memory_usage {
	uint64_t time;
	/* The bytes that the process has, and how many more it can take. */
	uint64_t bytes, headroom;
	double rate; /* how fast the memory grows, in bytes a second */
	bool near_limit;
};

/* Starts as zeros. */
struct duty_cycle {
	uint64_t paid_at; /* when the debt will be paid */
	/* The process's size before the current or latest turn, and at the first and the last
	 * sample during that turn. Placing probes takes time, so only the growth since `first` is
	 * sure to have been seen by them. */
	struct reading {
		uint64_t time, bytes;
	} before, first, last;
};

void duty_cycle_begin_turn(struct duty_cycle *cycle, const struct memory_usage *usage);

/* Call this at each sample during a turn. DEBT is the debt added since the previous sample, in
 * nanoseconds. */
void duty_cycle_charge(struct duty_cycle *cycle, const struct memory_usage *usage, uint64_t debt);

bool duty_cycle_turn_must_end(const struct duty_cycle *cycle, const struct growth_limits *limits,
			      const struct memory_usage *usage);
bool duty_cycle_turn_may_begin(const struct duty_cycle *cycle, const struct growth_limits *limits,
			       const struct memory_usage *usage);

/* Whether the memory has grown since the last turn, and hardly did during it. The stacks of that
 * turn are then not those of the growth. */
bool duty_cycle_missed_growth(const struct duty_cycle *cycle, const struct growth_limits *limits,
			      const struct memory_usage *usage);
