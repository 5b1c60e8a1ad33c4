/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs in bpf/pause/ report about one thread of a target: when the timer that will
 * end its sleep is due.
 *
 * They read it from the thread's kernel stack without disturbing the thread. */
#pragma once

#include <linux/types.h>

struct thread_facts {
	__u64 deadline;	 /* of the timer that will end its sleep; 0 if there is none */
	__u64 jiffies;	 /* 0 if the deadline is on the monotonic clock, and not in jiffies */
	__u64 time;	 /* on the monotonic clock, just after the jiffies were read */
	__u32 kernel_id; /* its id in the initial pid namespace */
	__u32 unused;
};
