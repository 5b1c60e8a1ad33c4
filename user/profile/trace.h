/* A trace: the frames of one call stack, with the name of the threads that ran it.
 *
 * A trace never changes once it is in the stack table, so snapshots share it with the table, on any
 * thread.
 *
 * Frames are most of a profile, so they are packed: each is kept as its distance from the one
 * before, in as few bytes as that takes. A caller is mostly in the same file as its callee, which
 * makes two or three bytes a frame. They are read in order, with for_each_frame(). */
#pragma once

#include "bpf/abi/stacks.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A frame is one 64-bit word, with a tag in its top bits. For native code, the rest is the index of
 * a module, which is a file that holds code, and an offset in that module. */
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

/* What a frame with the tag FRAME_RUNTIME points to. runtime_frames.h makes them. */
struct runtime_frame {
	/* A hash of the function, file and line, so it is the same in every run. */
	uint64_t identity;
	atomic_int traces; /* how many traces have this frame */
	uint32_t size : 24;
	uint32_t runtime : 8; /* enum runtime_id */
	struct place *place;  /* the frame's name, which is in the same allocation */
};

static inline struct runtime_frame *runtime_frame_of(uint64_t frame)
{
	return (struct runtime_frame *)(uintptr_t)(frame & (((uint64_t)1 << FRAME_TAG_SHIFT) - 1));
}

/* Who asked for a mapping, as far as its stack tells. */
enum requester { REQUESTER_PROGRAM, REQUESTER_ALLOCATOR, REQUESTER_LINKER, REQUESTER_THREADS };

/* In a process that has a language runtime, whether a thread is one of the runtime's own. */
enum thread_owner { OWNER_UNSAID, OWNER_APPLICATION, OWNER_RUNTIME };

struct trace {
	/* A hash that is based on the files' identities, so it is the same in every run. */
	uint64_t id;
	atomic_uint references;
	uint16_t depth;	       /* the number of frames */
	uint8_t end;	       /* enum walk_end */
	uint8_t requester : 2; /* enum requester */
	uint8_t owner : 2;     /* enum thread_owner */
	/* The enum runtime_id that `owner` or `end` refers to, if either does. */
	uint8_t runtime : 4;
	char thread[THREAD_NAME_SIZE];
	uint16_t packed_size;
	uint8_t packed[];
};

#define MAX_PACKED_FRAME_BYTES 10

/* Room to build a trace in. */
union trace_buffer {
	struct trace trace;
	char room[sizeof(struct trace) + MAX_FRAMES * MAX_PACKED_FRAME_BYTES];
};

static inline size_t trace_size(const struct trace *trace)
{
	size_t size = offsetof(struct trace, packed) + trace->packed_size;

	return size < sizeof(*trace) ? sizeof(*trace) : size;
}

/* Packs FRAMES, innermost first, into TRACE, which must be in a trace_buffer and have its `depth`
 * set. */
void trace_pack(struct trace *trace, const uint64_t *frames);

/* FRAMES has room for the trace's depth. */
void trace_unpack(const struct trace *trace, uint64_t *frames);

/* A position in a trace. Zeros are the position before its innermost frame. */
struct trace_cursor {
	uint64_t frame;
	uint16_t count; /* how many frames have been read, including this one */
	uint16_t offset;
};

/* Moves to the next frame outward. False after the last, and for no trace at all. */
static inline bool trace_next(const struct trace *trace, struct trace_cursor *cursor)
{
	uint64_t code = 0;

	if (!trace || cursor->count == trace->depth)
		return false;
	for (unsigned shift = 0, more = 1; more; shift += 7) {
		uint8_t byte = trace->packed[cursor->offset++];

		code |= (uint64_t)(byte & 0x7f) << shift;
		more = byte >> 7;
	}
	cursor->frame += code >> 1 ^ -(code & 1);
	cursor->count++;
	return true;
}

/* Loops over the frames of TRACE, innermost first. TRACE may be NULL. */
#define for_each_frame(each, trace) \
	for (struct trace_cursor(each) = { 0 }; trace_next(trace, &(each));)

/* 0 for no trace at all. */
static inline uint64_t trace_id(const struct trace *trace)
{
	return trace ? trace->id : 0;
}

/* Returns the innermost frame, or 0 if the trace has no frames. */
static inline uint64_t trace_first_frame(const struct trace *trace)
{
	struct trace_cursor cursor = { 0 };

	trace_next(trace, &cursor);
	return cursor.frame;
}

/* Sets the trace's thread name to NAME without its numbers, so that "worker-3" and "worker-12" are
 * both "worker". */
void trace_set_thread(struct trace *trace, const char name[THREAD_NAME_SIZE]);

static inline bool trace_is_group(const struct trace *trace)
{
	return frame_tag(trace_first_frame(trace)) == FRAME_GROUP;
}

bool trace_equal(const struct trace *left, const struct trace *right);

/* Returns a text that says why the trace is incomplete, or NULL if it is complete. */
const char *trace_cut_reason(const struct trace *trace);

struct trace *trace_copy(const struct trace *trace);

/* Both take NULL. */
struct trace *trace_retain(struct trace *trace);
void trace_release(struct trace *trace);
