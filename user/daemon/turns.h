/* Spreading max-overhead over time, for a process that heap probes slow by more than that.
 *
 * Such a process has its probes in turns. What they cost is a debt, counted in the time that the
 * process must run for that cost to come to max-overhead. A turn ends when the debt is two growth
 * periods, and the next begins when it is paid.
 *
 * A short turn may fall between two bursts of a leak. So for a process that is in danger, a turn
 * goes on until it has seen the memory grow, up to a debt of the calm time. Each turn begins the
 * heap view anew, so one that has seen growth is not followed by another just before the end. */
#pragma once

#include "user/daemon/growth.h"

/* What a process's turns depend on, at one moment. */
struct outlook {
	uint64_t time;
	uint64_t bytes, room; /* what it has, and how much more it can take */
	double rate;
	bool in_danger;
};

/* Starts as zeros. */
struct turns {
	uint64_t paid_at; /* when the debt will be paid */
	/* Of the current turn, or the last. Placing probes takes time, so the growth that they have
	 * surely seen counts from the first look after that. */
	struct reading {
		uint64_t time, bytes;
	} before, first, last;
};

void turns_begin(struct turns *turns, const struct outlook *outlook);

/* At each look during a turn. DEBT is what has been added since the one before. */
void turns_charge(struct turns *turns, const struct outlook *outlook, uint64_t debt);

bool turns_must_end(const struct turns *turns, const struct growth_limits *limits,
		    const struct outlook *outlook);
bool turns_may_begin(const struct turns *turns, const struct growth_limits *limits,
		     const struct outlook *outlook);

/* Whether the memory has grown since the last turn, and hardly did during it. The stacks of that
 * turn are then not those of the growth. */
bool turns_missed_growth(const struct turns *turns, const struct growth_limits *limits,
			 const struct outlook *outlook);
