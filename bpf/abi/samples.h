/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Under --sample, the set of the live blocks that were sampled, so that BPF need not send the
 * releases of other blocks. It is a hash table that all processes share.
 *
 * If a block finds its bucket full, its process sends every release that hashes to that bucket
 * from then on. So a full table costs time, but never loses a release. */
#pragma once

#include <linux/types.h>

#define SAMPLED_BUCKETS 4096
#define SAMPLED_WAYS 7

#define SAMPLE_SLOT_SHIFT 48
#define SEVERAL_PROCESSES (~0ULL)

/* One bucket of the table. A key of 0 is a free place. */
struct sampled_blocks {
	__u64 keys[SAMPLED_WAYS];
	/* Whose blocks have found this bucket full: 0 for nobody's, the slot of a process plus one,
	 * or SEVERAL_PROCESSES. */
	__u64 overflow_owner;
};

/* This bit is set in a block's key while the block is being reallocated. If the address is reused
 * meanwhile, the bit tells the old block's key from the new block's. */
#define SAMPLE_PENDING (1ULL << (SAMPLE_SLOT_SHIFT - 1))

static inline __u64 sample_key(__u64 slot, __u64 address)
{
	return slot << SAMPLE_SLOT_SHIFT | (address & (SAMPLE_PENDING - 1));
}

/* Removes from BUCKET all blocks of the process in SLOT. Other processes may be using the bucket
 * meanwhile. */
static inline void sampled_blocks_forget(struct sampled_blocks *bucket, __u64 slot)
{
	for (int i = 0; i < SAMPLED_WAYS; i++) {
		__u64 key = bucket->keys[i];

		if (key && key >> SAMPLE_SLOT_SHIFT == slot)
			__sync_val_compare_and_swap(&bucket->keys[i], key, 0);
	}
	if (bucket->overflow_owner == slot + 1)
		__sync_val_compare_and_swap(&bucket->overflow_owner, slot + 1, 0);
}
