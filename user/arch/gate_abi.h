/* What the two halves of a gate agree on: the quick paths, which are generated for each function of
 * an allocator, and the C code in user/gate/inside/, which they call for the slow path.
 *
 * A gate that an earlier allocbpf has left in a process is used again only if its code is byte for
 * byte what we would build, so a change here makes every such gate a foreign one. This header is
 * also compiled without a C library. */
#pragma once

#include <stdint.h>

#include "machine_gate.h"

/* Threads find their slot by hashing the thread pointer. Two may share one: the distance to the
 * next sample has no memory, so it does not matter whose bytes use it up. */
#define SLOT_COUNT 4096
#define SLOT_MULTIPLIER 0x61c88647
#define SLOT_SHIFT 32

/* While the allocator runs under a frame of the gate's, the slot's countdown is kept in
 * `set_aside`, so that every call takes the slow path, where a tail call is noticed. */
struct slot {
	_Alignas(CACHE_LINE_BYTES) uint64_t countdown; /* bytes before the next sample */
	uint64_t set_aside;
	uint64_t session;	  /* that the countdown was drawn for */
	uint64_t open_frames;	  /* of the gate's, under which the allocator runs */
	uint64_t slow_calls_left; /* a limit, in case a longjmp has left a frame behind */
	uint64_t hookable_frame;  /* of a sampled call that may run a hook */
};

/* The filter counts the sampled blocks that begin in each page, modulo 4 GiB. Neighbouring pages
 * have neighbouring counts, so the cache holds a byte of it for each page of the working set. */
#define FILTER_SHIFT 12
#define FILTER_BYTES (1 << (32 - FILTER_SHIFT))

/* One function of the allocator. Arguments count from 1; 0 is none. */
struct gated_entry {
	uint64_t original; /* the function as it was */
	uint8_t role;
	uint8_t size, count, pointer;
	uint8_t throws;
	uint8_t jumps_to_hook; /* of glibc's, so that no frame of its own is left */
	uint8_t unused[2];
};
