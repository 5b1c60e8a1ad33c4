/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs in bpf/pause/ report about one thread of a target: when the timer that will
 * end its sleep is due.
 *
 * They read it from the thread's kernel stack without disturbing the thread. */
#pragma once

#include <linux/types.h>

struct thread_facts {
	/* When the timer that ends the sleep is due, in jiffies or in nanoseconds; 0 if there is no
	 * timer. */
	__u64 deadline;
	/* The current jiffies if the deadline is in jiffies; 0 if it is on the monotonic clock. */
	__u64 jiffies;
	__u64 time;	 /* monotonic nanoseconds, just after the jiffies were read */
	__u32 kernel_id; /* the thread's id in the initial pid namespace */
	__u32 unused;
};
