/* Drawing the number of bytes until the next sample, from an exponential distribution.
 *
 * It uses integers only, since a gate must leave the target's floating-point registers and flags
 * alone.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include <stdint.h>

#define DRAW_FRACTION_BITS 32

/* -ln(RANDOM / 2^64) * MEAN, rounded down. */
static inline uint64_t draw_exponential(uint64_t random, uint64_t mean)
{
	const uint64_t ln2 = 0xb17217f7d1cf79ab; /* times 2^64 */
	unsigned zeros = __builtin_clzll(random | 1);
	uint64_t mantissa = (random | 1) << zeros; /* from 1 to 2, times 2^63 */
	uint64_t halvings = (uint64_t)(zeros + 1) << DRAW_FRACTION_BITS;

	/* Squaring doubles a logarithm, which brings its next bit in front of the point. */
	for (int bit = DRAW_FRACTION_BITS - 1; bit >= 0; bit--) {
		uint64_t square = (unsigned __int128)mantissa * mantissa >> 64;
		uint64_t reached_two = square >> 63;

		halvings -= reached_two << bit;
		mantissa = square << (1 - reached_two);
	}

	uint64_t natural = (unsigned __int128)halvings * ln2 >> 64;

	return (unsigned __int128)natural * mean >> DRAW_FRACTION_BITS;
}
