/* A rate limiter with a token bucket for each key. It allows THROTTLE_BURST events at once, and
 * then one a minute, which keeps a crash loop from filling the disk and the log.
 *
 * It remembers a fixed number of keys, and forgets first the one that has the least to wait. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define THROTTLE_BURST 5

enum throttle_result {
	THROTTLE_ALLOWED,
	THROTTLE_FIRST_REFUSAL /* the first refusal of a run */,
	THROTTLE_REFUSED
};

/* Starts as zeros. */
struct throttle {
	struct debt {
		uint64_t key;
		uint64_t paid; /* the time at which the key may again have a whole burst */
		bool refused;  /* the key's last event was refused */
	} debts[64];
};

/* Asks whether an event with KEY is allowed at TIME, and counts the event if it is. */
enum throttle_result throttle_ask(struct throttle *throttle, uint64_t key, uint64_t time);
