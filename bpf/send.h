/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Putting records in the ring.
 *
 * As the ring fills, the least needed records go first: copies of stacks, then heap events. What
 * is left keeps room for the few that say which code and which process the others belong to.
 * A wake-up costs several events' time, so the reader gets at most one each time that it sleeps. */
#pragma once

#include "bpf/current.h"

enum priority { PRIORITY_STACK_COPY = 8, PRIORITY_EVENT = 15, PRIORITY_LIFE = 16 }; /* in 16ths */

static __always_inline struct record_head new_head(const struct current *current,
						   enum record_type type)
{
	return (struct record_head){
		.type = type,
		.image = current->process->image,
		.process = current->slot,
		.thread = current->thread_id,
		.time = bpf_ktime_get_ns(),
	};
}

static __always_inline bool send(void *record, __u64 size, enum priority priority, bool urgent)
{
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	__u64 wake_above = reader.wake_above, flags = BPF_RB_NO_WAKEUP;

	if (unlikely(waiting > (settings.ring_bytes >> 4) * priority))
		return false;
	if (unlikely(waiting >= wake_above || (urgent && wake_above != READER_AWAKE))) {
		reader.wake_above = READER_AWAKE;
		flags = BPF_RB_FORCE_WAKEUP;
	}
	return !bpf_ringbuf_output(&ring, record, size, flags);
}

/* The walker's attachment goes with the record that HEAD begins. */
static __always_inline bool send_attachment(struct walker *walker, enum record_type type,
					    __u64 length, enum priority priority)
{
	walker->attachment.head = walker->record.head;
	walker->attachment.head.type = type;
	barrier_var(length);
	if (length > sizeof(walker->attachment.bytes))
		return false;
	return send(&walker->attachment, offsetof(struct attachment_record, bytes) + length,
		    priority, false);
}
