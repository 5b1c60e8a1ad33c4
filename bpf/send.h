/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Writing records to the ring buffer.
 *
 * As the ring fills, the least needed records are dropped first: copies of stacks, then the
 * events of the busiest processes, then all events. The rest of the ring is kept for the few
 * records that say which code and which process the others belong to.
 *
 * Waking the reader costs as much as several events, so it is woken at most once each time that
 * it sleeps.
 *
 * The reader is the thread of allocbpf that empties the ring. A walker is the working memory of one
 * stack walk (see bpf/abi/state.h). */
#pragma once

#include "bpf/current.h"

/* A record is dropped if the ring is fuller than its priority, which is in 32nds of the ring. */
enum priority {
	PRIORITY_STACK_COPY = 24,
	PRIORITY_BUSY_PROCESS = 29,
	PRIORITY_EVENT = 31,
	PRIORITY_LIFE = 32,
};

/* While the ring is fuller than PRIORITY_BUSY_PROCESS, each process may still write 1 /
 * RESERVE_SHARE of the ring's size in each lap of the ring. */
#define RESERVE_SHARE 64

/* How many small records a thread may send without looking at how full the ring is. */
#define EVENTS_PER_CHECK 16

static __always_inline struct record_head head_at(const struct current *current,
						  enum record_type type, __u64 time)
{
	return (struct record_head){
		.type = type,
		.image = current->process->image,
		.process = current->slot,
		.thread = current->thread_id,
		.time = time,
	};
}

static __always_inline struct record_head new_head(const struct current *current,
						   enum record_type type)
{
	return head_at(current, type, bpf_ktime_get_ns());
}

/* Like new_head(), but the time may be up to a clock tick early, which saves reading the clock. */
static __always_inline struct record_head quick_head(const struct current *current,
						     enum record_type type)
{
	struct traced_thread *thread = current->thread;
	__u32 jiffies = bpf_jiffies64();

	if (unlikely(thread->jiffies != jiffies)) {
		thread->jiffies = jiffies;
		thread->time = bpf_ktime_get_ns();
	}
	return head_at(current, type, thread->time);
}

static __always_inline bool is_fuller(__u64 waiting, enum priority priority)
{
	return waiting > settings.ring_bytes / PRIORITY_LIFE * priority;
}

/* Charges SIZE bytes to the process's part of the ring's reserve, or returns false if that is used
 * up. Threads race to update the count, which only blurs the limit. */
static __always_inline bool may_use_reserve(const struct record_head *head, __u64 size)
{
	__u32 slot = head->process;
	struct traced_process *process = bpf_map_lookup_elem(&processes, &slot);
	__u32 lap = bpf_ringbuf_query(&ring, BPF_RB_PROD_POS) / settings.ring_bytes;

	if (!process)
		return false;
	if (process->reserve.lap != lap)
		process->reserve = (struct ring_reserve){ .lap = lap };
	if (process->reserve.bytes > settings.ring_bytes / RESERVE_SHARE)
		return false;
	process->reserve.bytes += size;
	return true;
}

/* Returns false if the record was dropped. An URGENT record wakes the reader at once. */
static __always_inline bool send(void *record, __u64 size, enum priority priority, bool urgent)
{
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	__u64 wake_above = reader.wake_above, flags = BPF_RB_NO_WAKEUP;
	__u64 crowded = (settings.ring_bytes / 2 - waiting) >> 63;

	if (unlikely(reader.crowded != crowded))
		reader.crowded = crowded;
	if (unlikely(is_fuller(waiting, priority)))
		return false;
	if (priority == PRIORITY_EVENT && unlikely(is_fuller(waiting, PRIORITY_BUSY_PROCESS)) &&
	    !may_use_reserve(record, size))
		return false;
	if (unlikely(waiting >= wake_above || (urgent && wake_above != READER_AWAKE))) {
		reader.wake_above = READER_AWAKE;
		flags = BPF_RB_FORCE_WAKEUP;
	}
	return !bpf_ringbuf_output(&ring, record, size, flags);
}

static __always_inline void send_heap_event(struct current *current, void *record, __u64 size,
					    enum dropped kind)
{
	bool must_check = ++current->thread->events % EVENTS_PER_CHECK == 0 || reader.crowded ||
			  !reader.wake_above;

	if (unlikely(must_check ? !send(record, size, PRIORITY_EVENT, false)
				: bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP)))
		count_dropped(current, kind);
}

/* Sends the first LENGTH bytes of the walker's payload. They belong to the walker's record, which
 * is sent later. KEPT_AT is as in struct payload_record. */
static __always_inline bool send_kept_payload(struct walker *walker, enum record_type type,
					      __u64 kept_at, __u64 length, enum priority priority)
{
	walker->payload.kept_at = kept_at;
	walker->payload.head = walker->record.head;
	walker->payload.head.type = type;
	barrier_var(length);
	if (length > sizeof(walker->payload.bytes))
		return false;
	return send(&walker->payload, offsetof(struct payload_record, bytes) + length, priority,
		    false);
}

static __always_inline bool send_payload(struct walker *walker, enum record_type type, __u64 length,
					 enum priority priority)
{
	return send_kept_payload(walker, type, 0, length, priority);
}
