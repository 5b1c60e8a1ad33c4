/* What the two halves of a gate agree on: the quick paths, which are generated for each function of
 * an allocator, and the C code in user/gate/inside/, which they call for the slow path.
 *
 * A gate that an earlier allocbpf has left in a process is used again only if its code is byte for
 * byte what we would build, so a change here makes every such gate a foreign one. This header is
 * also compiled without a C library.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include <stdint.h>

#include "machine_gate.h"

/* A slot holds a thread's count of bytes until the next sample. Threads find their slot by hashing
 * the thread pointer. Two may share one: the distance to the next sample is memoryless, so it does
 * not matter whose bytes use it up. */
#define SLOT_COUNT 4096
#define SLOT_MULTIPLIER 0x61c88647
#define SLOT_SHIFT 32

/* While the allocator runs under a frame of the gate's, the slot's countdown is kept in
 * `set_aside`, so that every call takes the slow path, where a tail call is noticed. */
struct slot {
	_Alignas(CACHE_LINE_BYTES) uint64_t countdown; /* bytes before the next sample */
	uint64_t set_aside;
	uint64_t session;     /* the period of sampling that the countdown was drawn for */
	uint64_t open_frames; /* how many of the gate's calls to the allocator are open */
	/* How many more calls take the slow path for the sake of open frames. It is limited because
	 * a longjmp may have left a frame that never closes. */
	uint64_t slow_calls_left;
	uint64_t hookable_frame; /* the gate_frame of a sampled call that may run a hook */
};

/* The filter counts the sampled blocks that begin in each page, modulo 4 GiB. Neighbouring pages
 * have neighbouring counts, so the cache holds a byte of it for each page of the working set. */
#define FILTER_SHIFT 12
#define FILTER_BYTES (1 << (32 - FILTER_SHIFT))

/* Describes one function of the allocator to the gate's C code. */
struct gated_entry {
	uint64_t original; /* the address to call for the function's own behaviour */
	uint8_t role;	   /* an enum entry_role */
	/* Which arguments have these values, counted from 1; 0 if the function has no such
	 * argument. */
	uint8_t size, count, pointer;
	uint8_t throws; /* the function may throw an exception */
	/* The function may jump to one of glibc's malloc hooks, and so leave no frame of its
	 * own. */
	uint8_t jumps_to_hook;
	uint8_t unused[2];
};
