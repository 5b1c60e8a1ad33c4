/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Choosing the blocks to trace under --sample, and recognising a chosen block when it is
 * released.
 *
 * This is Poisson sampling by bytes: a block's chance depends only on its size and on the mean
 * distance between samples. abi/samples.h has the table of the chosen blocks. */
#pragma once

#include "bpf/current.h"

#define CERTAIN_AT_MEANS 23 /* beyond this, the chance of a miss is under 2^-32 */
#define HALVINGS 8

/* Decides at random whether a block of SIZE bytes is sampled, where MEAN is the average number of
 * bytes between samples. No running count of bytes is needed: in a Poisson process the chance is 1
 * - exp(-size / mean), whatever came before. */
static __always_inline bool is_drawn(__u64 size, __u64 mean)
{
	__u64 draw = bpf_get_prandom_u32(), bytes = size + SAMPLE_PADDING;

	if (bytes >= CERTAIN_AT_MEANS * mean)
		return true;
	if (likely(draw * mean >= bytes << 32))
		return false;

	/* In 2^-40ths. Two terms of the series do for a small size, and twice the size has the
	 * chance 2p - p². */
	__u64 chance = (bytes << (40 - HALVINGS)) / mean;

	chance -= (chance >> 8) * (chance >> 8) >> 25;
	for (int i = 0; i < HALVINGS; i++)
		chance = 2 * chance - ((chance >> 8) * (chance >> 8) >> 24);
	return draw < chance >> 8;
}

static __always_inline bool is_sampled(const struct current *current)
{
	return settings.samples && current->process->sample_bytes;
}

static __always_inline struct sampled_blocks *bucket_of(__u64 key)
{
	return element_of(&sampled_blocks, cache_bucket_index(key, SAMPLED_BUCKETS - 1));
}

static __always_inline void remember_sample(const struct current *current, __u64 address)
{
	if (!is_sampled(current))
		return;

	__u64 key = sample_key(current->slot, address);
	struct sampled_blocks *bucket = bucket_of(key);

	if (!bucket)
		return;
	for (int i = 0; i < SAMPLED_WAYS; i++)
		if (!__sync_val_compare_and_swap(&bucket->keys[i], 0, key))
			return;

	__u64 owner = current->slot + 1;
	__u64 before = __sync_val_compare_and_swap(&bucket->overflow_owner, 0, owner);

	if (before && before != owner)
		bucket->overflow_owner = SEVERAL_PROCESSES;
}

/* Puts REPLACEMENT in the place of KEY, pending or not. Returns whether user space may know the
 * block. It is global, so that the verifier checks its loop once. */
__weak __noinline int replace_sample(__u64 key, __u64 replacement)
{
	struct sampled_blocks *bucket = bucket_of(key);

	if (!bucket)
		return true;
	for (int i = 0; i < SAMPLED_WAYS; i++) {
		__u64 found = bucket->keys[i];

		if ((found & ~SAMPLE_PENDING) == key &&
		    __sync_val_compare_and_swap(&bucket->keys[i], found, replacement) == found)
			return true;
	}

	__u64 overflow_owner = bucket->overflow_owner;

	return overflow_owner == (key >> SAMPLE_SLOT_SHIFT) + 1 ||
	       overflow_owner == SEVERAL_PROCESSES;
}

/* Removes the block at ADDRESS from the table. This function and the next return whether user space
 * may know the block, and so must hear of its release. */
static __always_inline bool forget_sample(const struct current *current, __u64 address)
{
	return !is_sampled(current) || replace_sample(sample_key(current->slot, address), 0);
}

/* Marks the block as being reallocated. It stays in the table, as the realloc may never finish. */
static __always_inline bool mark_sample_pending(const struct current *current, __u64 address)
{
	__u64 key = sample_key(current->slot, address);

	return !is_sampled(current) || replace_sample(key, key | SAMPLE_PENDING);
}

static __always_inline void forget_pending_sample(const struct current *current, __u64 address)
{
	__u64 key = sample_key(current->slot, address);
	struct sampled_blocks *bucket = is_sampled(current) ? bucket_of(key) : NULL;

	for (int i = 0; bucket && i < SAMPLED_WAYS; i++)
		__sync_val_compare_and_swap(&bucket->keys[i], key | SAMPLE_PENDING, 0);
}

static long forget_bucket(__u32 index, __u64 *slot)
{
	struct sampled_blocks *bucket = element_of(&sampled_blocks, index);

	if (bucket)
		sampled_blocks_forget(bucket, *slot);
	return 0;
}

/* Removes all of the process's blocks from the table, at an exec. User space would do it too late,
 * and remove the new program's blocks too. */
static __always_inline void forget_all_samples(const struct current *current)
{
	__u64 slot = current->slot;

	if (is_sampled(current))
		bpf_loop(SAMPLED_BUCKETS, forget_bucket, &slot, 0);
}
