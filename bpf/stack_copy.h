/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* After a miss: sending the rest of a stack, so that user space can finish the walk. */
#pragma once

#include "bpf/send.h"
#include "bpf/x86_64.h"

#define MAX_STACK_SPAN (16ULL << 20)
#define MAX_COPIED_PAGES 256
#define MAX_FRAME_LINKS 64
#define FIBER_COPY_BYTES (64ULL << 10)

struct stack_copy {
	struct walker *walker;
	__u64 start, end;
};

static long copy_stack_page(__u32 index, struct stack_copy *copy)
{
	struct walker *walker = copy->walker;
	__u64 page = (copy->start & ~(PAGE_BYTES - 1)) + index * PAGE_BYTES;
	__u64 from = page < copy->start ? copy->start : page;
	__u64 length = (copy->end < page + PAGE_BYTES ? copy->end : page + PAGE_BYTES) - from;

	barrier_var(length);
	if (from >= copy->end || length > PAGE_BYTES)
		return 1;
	/* A page that a large frame never touched is unreadable, and the ones above it matter. */
	if (bpf_probe_read_user(walker->attachment.bytes, length, (void *)from))
		return 0;
	walker->attachment.address = from;
	/* The window is done with, and a counter in map memory spares the verifier each turn. */
	return !send_attachment(walker, RECORD_STACK_MEMORY, length, PRIORITY_STACK_COPY) ||
	       ++walker->window.length >= MAX_COPIED_PAGES;
}

static __always_inline void copy_stack_range(struct walker *walker, __u64 start, __u64 end)
{
	struct stack_copy copy = { walker, start, end };

	bpf_loop(MAX_STACK_SPAN / PAGE_BYTES, copy_stack_page, &copy, 0);
}

/* Go, for one, moves between stacks, and only the frame pointers lead from one to the next. */
static long copy_frame_link(__u32 index, struct stack_copy *copied)
{
	struct walker *walker = copied->walker;
	__u64 *link = (__u64 *)walker->attachment.bytes, fp = walker->window.start;

	if (bpf_probe_read_user(link, 2 * sizeof(*link), (void *)fp) || *link == fp)
		return 1;
	walker->window.start = *link;
	walker->attachment.address = fp;
	return (fp < copied->start || fp >= copied->end) &&
	       !send_attachment(walker, RECORD_STACK_MEMORY, 2 * sizeof(*link),
				PRIORITY_STACK_COPY);
}

static __always_inline void copy_stack(struct walker *walker)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 ids = bpf_get_current_pid_tgid(), sp = walker->record.registers.sp;
	__u64 start = sp - RED_ZONE_BYTES, signal_stack = task->sas_ss_sp;
	/* A C library puts a thread's descriptor just above its stack. */
	__u64 top = (__u32)ids == ids >> 32 ? task->mm->start_stack : thread_pointer(task);
	__u64 end = top - sp <= MAX_STACK_SPAN ? top : sp + FIBER_COPY_BYTES;

	walker->window.length = 0;
	if (sp - signal_stack < task->sas_ss_size) {
		copy_stack_range(walker, start, signal_stack + task->sas_ss_size);
		/* Where the signal struck is not known yet, so take the likely part. */
		start = top - 2 * FIBER_COPY_BYTES;
		end = top;
	}
	copy_stack_range(walker, start, end);

	struct stack_copy copied = { walker, start, end };

	walker->window.start = walker->record.registers.fp;
	bpf_loop(MAX_FRAME_LINKS, copy_frame_link, &copied, 0);
}
