/* Hashes of words and texts, and random numbers. Both are the same in every run for the same input
 * or seed, and neither is cryptographic. */
#pragma once

#include <stdint.h>

/* The finaliser of SplitMix64: every input bit affects every output bit. */
static inline uint64_t hash_word(uint64_t word)
{
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
	return hash_word(hash ^ word) + 1;
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = hash_add(hash, (unsigned char)*text++);
	return hash;
}

/* Returns the next random number, and advances STATE, which may start as any seed. */
static inline uint64_t random_next(uint64_t *state)
{
	return hash_word(*state += 0x9e3779b97f4a7c15);
}
