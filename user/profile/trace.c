#include "user/profile/trace.h"

#include "user/base/memory.h"
#include "user/profile/runtime_table.h"

#include <ctype.h>
#include <string.h>

void trace_set_thread(struct trace *trace, const char name[THREAD_NAME_SIZE])
{
	size_t length = 0;

	memset(trace->thread, 0, sizeof(trace->thread));
	for (size_t i = 0; i < THREAD_NAME_SIZE - 1 && name[i]; i++)
		if (!isdigit((unsigned char)name[i]))
			trace->thread[length++] = name[i];
	while (length && strchr("-_#:/. ", trace->thread[length - 1]))
		trace->thread[--length] = '\0';
}

void trace_pack(struct trace *trace, const uint64_t *frames)
{
	uint8_t *out = trace->packed;

	for (size_t i = 0; i < trace->depth; i++) {
		uint64_t distance = frames[i] - (i ? frames[i - 1] : 0);
		/* The sign goes to the lowest bit, so that a short way back is a small number. */
		uint64_t code = distance << 1 ^ -(distance >> 63);

		for (; code > 0x7f; code >>= 7)
			*out++ = (uint8_t)code | 0x80;
		*out++ = (uint8_t)code;
	}
	trace->packed_size = out - trace->packed;
}

void trace_unpack(const struct trace *trace, uint64_t *frames)
{
	for_each_frame(at, trace)
		*frames++ = at.frame;
}

bool trace_equal(const struct trace *left, const struct trace *right)
{
	return left->id == right->id && left->packed_size == right->packed_size &&
	       left->end == right->end && !strcmp(left->thread, right->thread) &&
	       !memcmp(left->packed, right->packed, left->packed_size);
}

const char *trace_cut_reason(const struct trace *trace)
{
#define WALK_END_WORDS(name, words) [name] = (words),
	static const char *const reasons[] = { WALK_ENDS(WALK_END_WORDS) };

	if (trace->end == WALK_UNKNOWN_RUNTIME)
		return runtime_kinds[trace->runtime].unknown_reason;
	if (trace->end == WALK_PARKED)
		return runtime_kinds[trace->runtime].parked_reason;
	return trace->end == WALK_ROOT ? NULL : reasons[trace->end];
}

static void count_runtime_frames(const struct trace *trace, int change)
{
	for_each_frame(at, trace)
		if (frame_tag(at.frame) == FRAME_RUNTIME)
			atomic_fetch_add(&runtime_frame_of(at.frame)->traces, change);
}

struct trace *trace_copy(const struct trace *trace)
{
	struct trace *copy = xmemdup(trace, trace_size(trace), trace_size(trace));

	atomic_init(&copy->references, 1);
	count_runtime_frames(copy, +1);
	return copy;
}

struct trace *trace_retain(struct trace *trace)
{
	if (trace)
		atomic_fetch_add_explicit(&trace->references, 1, memory_order_relaxed);
	return trace;
}

void trace_release(struct trace *trace)
{
	if (!trace || atomic_fetch_sub(&trace->references, 1) != 1)
		return;
	count_runtime_frames(trace, -1);
	free(trace);
}
