#include "user/profile/trace.h"

#include "user/profile/java_frames.h"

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

bool trace_equal(const struct trace *left, const struct trace *right)
{
	return left->id == right->id && left->depth == right->depth && left->end == right->end &&
	       !strcmp(left->thread, right->thread) &&
	       !memcmp(left->frames, right->frames, left->depth * sizeof(*left->frames));
}

const char *trace_cut_reason(const struct trace *trace)
{
#define WALK_END_WORDS(name, words) [name] = (words),
	static const char *const reasons[] = { WALK_ENDS(WALK_END_WORDS) };

	return trace->end == WALK_ROOT ? NULL : reasons[trace->end];
}

static void count_java_frames(const struct trace *trace, int change)
{
	for (size_t i = 0; i < trace->depth; i++)
		if (frame_tag(trace->frames[i]) == FRAME_JAVA)
			atomic_fetch_add(&java_frame_of(trace->frames[i])->traces, change);
}

struct trace *trace_copy(const struct trace *trace)
{
	struct trace *copy = xmemdup(trace, trace_size(trace), trace_size(trace));

	atomic_init(&copy->references, 1);
	count_java_frames(copy, +1);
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
	count_java_frames(trace, -1);
	free(trace);
}
