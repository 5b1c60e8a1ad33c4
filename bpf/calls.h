/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The table of open calls, which pairs the entry of a call to an allocator with its result.
 *
 * A call is known by where its return address is on the stack, and not by its thread: a fiber
 * may be suspended inside the allocator, and go on later on any thread. A call that an exception
 * or a longjmp has left never finishes. It stays in the table until another call has the same
 * place on the stack, or needs its place in the table. */
#pragma once

#include "bpf/blocks.h"

#define FINGERPRINT_BITS 16

/* Returns the word at ADDRESS in the current process, or 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline struct stack_slot stack_slot_at(__u64 address)
{
	return (struct stack_slot){ address, user_word(address) };
}

/* False once the call has certainly ended, as something else has been written in its place. */
static __always_inline bool is_intact(const struct stack_slot *call)
{
	return call->address && user_word(call->address) == call->return_address;
}

/* Whether the thread, now at SP, seems to be inside an allocator. Only a walk of the stack can tell
 * for sure, so this is for when a walk does not get far enough. */
static __always_inline bool is_in_allocator(const struct traced_thread *thread, __u64 sp)
{
	return thread->outermost_call.address > sp && is_intact(&thread->outermost_call);
}

/* Returns the key of the call whose return address is at SP. It is never 0. */
static __always_inline __u64 call_key(const struct current *current, __u64 sp)
{
	return hash_in((__u64)current->slot << 48 ^ sp, current->process->image) | 1;
}

static __always_inline struct call_bucket *call_bucket_of(__u64 key)
{
	return element_of(&open_calls, cache_bucket_index(key, settings.call_mask));
}

static __always_inline __u64 fingerprint_of(__u64 key)
{
	return key & ((1 << FINGERPRINT_BITS) - 1);
}

/* Returns the way (the index within the bucket) that holds KEY, or CALL_WAYS if none does. This
 * function and the next two are global, so that the verifier checks their loops once, and does not
 * check the caller's code again for each way. */
__weak __noinline int call_way(__u64 key)
{
	const struct call_bucket *bucket = call_bucket_of(key);
	int way = 0;

	while (bucket && way < CALL_WAYS && bucket->keys[way] != key)
		way++;
	return way;
}

/* Stores KEY in its bucket, and returns the way. If the bucket is full, a random call is
 * evicted. */
__weak __noinline int take_call_way(__u64 key)
{
	struct call_bucket *bucket = call_bucket_of(key);

	if (!bucket)
		return 0;
	for (int way = 0; way < CALL_WAYS; way++)
		if (!bucket->keys[way] && !__sync_val_compare_and_swap(&bucket->keys[way], 0, key))
			return way;

	__u64 way = bpf_get_prandom_u32() % CALL_WAYS;

	barrier_var(way);
	if (way >= CALL_WAYS)
		return 0;

	__u64 victim = __sync_lock_test_and_set(&bucket->keys[way], key);

	bucket->evicted = bucket->evicted << FINGERPRINT_BITS | fingerprint_of(victim);
	return (int)way;
}

/* Whether the call with KEY is one of the last few that its bucket had no more room for. */
__weak __noinline int was_evicted(__u64 key)
{
	const struct call_bucket *bucket = call_bucket_of(key);

	for (int shift = 0; bucket && shift < 64; shift += FINGERPRINT_BITS)
		if (fingerprint_of(bucket->evicted >> shift) == fingerprint_of(key))
			return true;
	return false;
}

/* Takes the call at SLOT out of the table. False if there is none, or if it is an earlier call that
 * never finished. A return address that could not be read, or that another tool's return probe has
 * replaced, is given the benefit of the doubt. */
static __always_inline bool take_call(const struct current *current, struct stack_slot slot,
				      struct open_call *call)
{
	__u64 key = call_key(current, slot.address), way = call_way(key);
	struct call_bucket *bucket = call_bucket_of(key);

	barrier_var(way);
	if (!bucket || way >= CALL_WAYS)
		return false;
	*call = bucket->calls[way];
	return __sync_val_compare_and_swap(&bucket->keys[way], key, 0) == key &&
	       (call->return_address == (__u32)slot.return_address || !call->return_address ||
		!slot.return_address || is_in_uprobes_page(slot.return_address));
}

/* Adds CALL to the table, which must not have a call at SLOT already. */
static __always_inline void put_call(const struct current *current, struct stack_slot slot,
				     struct open_call call)
{
	__u64 key = call_key(current, slot.address), way = take_call_way(key);
	struct call_bucket *bucket = call_bucket_of(key);

	call.return_address = slot.return_address;
	barrier_var(way);
	if (bucket && way < CALL_WAYS)
		bucket->calls[way] = call;
}
