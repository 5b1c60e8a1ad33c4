/* The memory that a gate keeps in its process, as the gate and allocbpf both see it.
 *
 * All of it may turn to zeros at any time: a forked child gets it so, and allocbpf wipes it to
 * begin afresh. With zeros, every call passes straight through. */
#pragma once

#include <stdint.h>

#define CACHE_LINE_BYTES 64

/* Threads find their slot by hashing the thread pointer. Two may share one: the distance to the
 * next sample has no memory, so it does not matter whose bytes use it up. */
#define SLOT_COUNT 4096
#define SLOT_MULTIPLIER 0x61c88647
#define SLOT_SHIFT 32

struct slot {
	_Alignas(CACHE_LINE_BYTES) uint64_t countdown; /* bytes before the next sample */
	uint64_t outer_frame;	 /* of the gate, while the allocator runs under it; or 0 */
	uint64_t outer_places;	 /* those of that call's entry */
	uint64_t session;	 /* that the countdown was drawn for */
	uint64_t hookable_frame; /* of a sampled call that may run a hook */
};

/* The filter counts the sampled blocks that begin in each page, modulo 4 GiB. Neighbouring pages
 * have neighbouring counts, so the cache holds a byte of it for each page of the working set. */
#define FILTER_SHIFT 12
#define FILTER_BYTES (1 << (32 - FILTER_SHIFT))

/* The sampled blocks are in hash tables, each eight times the last. A block goes to the first that
 * has room in its bucket, so the memory touched follows the number of blocks. */
#define LEVEL_COUNT 5
#define LEVEL_BUCKETS(level) ((uint64_t)64 << 3 * (level))
#define BUCKETS_BELOW(level) ((LEVEL_BUCKETS(level) - LEVEL_BUCKETS(0)) / 7)

struct bucket {
	_Alignas(CACHE_LINE_BYTES) uint64_t blocks[CACHE_LINE_BYTES / sizeof(uint64_t)];
};

struct gate_state {
	uint64_t session; /* random; 0 while nobody samples */
	uint64_t mean;
	uint64_t levels;	  /* a bit for each that has been used */
	uint64_t rest_of_line[5]; /* the above is mostly read, and the below written */
	uint64_t draws;
	uint64_t rest_of_second_line[7];
	struct slot slots[SLOT_COUNT];
	uint8_t filter[FILTER_BYTES];
	struct bucket buckets[BUCKETS_BELOW(LEVEL_COUNT)];
};

/* One function of the allocator. Arguments count from 1; 0 is none. */
struct gated_entry {
	uint64_t state;
	uint64_t original; /* the function as it was */
	uint64_t stand_in; /* does the same, but returns 0 where the function would throw; or 0 */
	uint64_t places;   /* the low halves of the function's address and, above, of `original` */
	uint8_t role;
	uint8_t size, count, pointer;
	uint8_t untraceable;
	uint8_t is_direct, has_hooks; /* as in its allocator_function */
	uint8_t unused;
};

/* The code begins with this. */
struct inside_offsets {
	uint32_t enter; /* takes the call as it was made, and its gated_entry in r11 */
	uint32_t probe;
};
