/* The places that blocks older than the trace have left.
 *
 * A cache that was full before tracing began seems to grow while its blocks are replaced by ones
 * that we see. But allocators hand out again what has just been freed, so the new blocks tend to
 * inherit the addresses of the old. A block that does so has not made the process any larger. */
#pragma once

#include "user/base/hash.h"

#include <stdbool.h>

#define VACANCY_SLOTS 256

struct vacancies {
	uint64_t count; /* those that nothing has taken, remembered or not */
	uint64_t addresses[VACANCY_SLOTS];
	/* A delete that calls free is seen twice, and the second time the block is unknown. */
	uint64_t released[VACANCY_SLOTS];
};

enum released_block { RELEASED_UNKNOWN, RELEASED_HEIR, RELEASED_OTHER };

static inline void vacancies_release(struct vacancies *vacancies, uint64_t address,
				     enum released_block block)
{
	uint64_t slot = hash_word(address) % VACANCY_SLOTS;

	if (block == RELEASED_HEIR ||
	    (block == RELEASED_UNKNOWN && vacancies->released[slot] != address)) {
		vacancies->addresses[slot] = address;
		vacancies->count++;
	}
	vacancies->released[slot] = address;
}

/* Whether a new block at ADDRESS inherits it. */
static inline bool vacancies_take(struct vacancies *vacancies, uint64_t address)
{
	uint64_t *slot = &vacancies->addresses[hash_word(address) % VACANCY_SLOTS];

	if (*slot != address)
		return false;
	*slot = 0;
	vacancies->count--;
	return true;
}
