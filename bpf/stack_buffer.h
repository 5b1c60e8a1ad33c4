/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading the words of the current thread's stack during a walk.
 *
 * A helper call costs as much as many steps of a walk, so each one reads ahead into a buffer,
 * and most words come from there. This defines the walk_read() that walk/native.h needs. */
#pragma once

#include "bpf/maps.h"

static __always_inline bool fill_buffer(struct stack_buffer *buffer, __u64 address)
{
	/* The next page may not be there, and a read is all or nothing. */
	__u64 length = STACK_CHUNK_BYTES - (address & (STACK_CHUNK_BYTES - 8));
	__u64 useful = (buffer->limit - address) & ~7ULL;

	if (useful && useful < length)
		length = useful;
	barrier_var(length);
	if (length > STACK_BUFFER_BYTES)
		length = STACK_BUFFER_BYTES;
	buffer->start = address;
	buffer->length = bpf_probe_read_user(buffer->words, length, (void *)address) ? 0 : length;
	return buffer->length;
}

struct walk_memory {
	struct walker *walker;
	bool may_refill; /* a read outside the buffer refills it, instead of failing */
};

static __always_inline bool walk_read(struct walk_memory *memory, __u64 address, __u64 *word)
{
	struct stack_buffer *buffer = &memory->walker->buffer;
	__u64 offset = address - buffer->start;

	if (unlikely(offset >= buffer->length)) {
		if (!memory->may_refill || !fill_buffer(buffer, address))
			return false;
		offset = 0;
	}
	/* Or else clang drops the remainder as needless, and Linux 6.1 then sees no bound. */
	barrier_var(offset);
	*word = buffer->words[offset / 8 % (STACK_BUFFER_BYTES / 8)];
	return true;
}

#include "bpf/walk/native.h"
