/* The frames of one stack, with the name of the threads that ran it.
 *
 * A trace never changes once it is in the stack table, so snapshots share it with the table,
 * on any thread. */
#pragma once

#include "bpf/abi/stacks.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_OFFSET_BITS 47
#define MAX_MODULES (1U << (FRAME_TAG_SHIFT - FRAME_OFFSET_BITS))

static inline uint64_t frame_in_module(uint32_t module, uint64_t offset)
{
	return (uint64_t)FRAME_MODULE << FRAME_TAG_SHIFT | (uint64_t)module << FRAME_OFFSET_BITS |
	       offset;
}

static inline enum frame_tag frame_tag(uint64_t frame)
{
	return frame >> FRAME_TAG_SHIFT;
}

static inline uint32_t frame_module(uint64_t frame)
{
	return frame >> FRAME_OFFSET_BITS & (MAX_MODULES - 1);
}

static inline uint64_t frame_offset(uint64_t frame)
{
	return frame & (((uint64_t)1 << FRAME_OFFSET_BITS) - 1);
}

/* Whose request a mapping was, as far as its stack tells. */
enum requester { REQUESTER_PROGRAM, REQUESTER_ALLOCATOR, REQUESTER_LINKER, REQUESTER_THREADS };

/* Whose thread it is, in a process that has a JVM. */
enum thread_owner { OWNER_UNSAID, OWNER_APPLICATION, OWNER_JVM };

struct trace {
	uint64_t id; /* from the files' identities, so it is the same in every run */
	atomic_uint references;
	uint16_t depth;
	uint8_t end; /* enum walk_end */
	uint8_t requester : 4;
	uint8_t owner : 4;
	char thread[THREAD_NAME_SIZE];
	uint64_t frames[]; /* innermost first */
};

/* Room to build a trace in. */
union trace_buffer {
	struct trace trace;
	char room[sizeof(struct trace) + MAX_FRAMES * sizeof(uint64_t)];
};

static inline size_t trace_size(const struct trace *trace)
{
	return sizeof(*trace) + trace->depth * sizeof(*trace->frames);
}

/* Drops the numbers, so that "worker-3" and "worker-12" are both "worker". */
void trace_set_thread(struct trace *trace, const char name[THREAD_NAME_SIZE]);

static inline bool trace_is_group(const struct trace *trace)
{
	return trace->depth && frame_tag(*trace->frames) == FRAME_GROUP;
}

bool trace_equal(const struct trace *left, const struct trace *right);

/* Why the trace is cut, or NULL if it is whole. */
const char *trace_cut_reason(const struct trace *trace);

struct trace *trace_copy(const struct trace *trace);

/* Both take NULL. */
struct trace *trace_retain(struct trace *trace);
void trace_release(struct trace *trace);
