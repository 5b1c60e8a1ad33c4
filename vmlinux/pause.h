/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel types that only the programs in bpf/pause/ read. */
#pragma once

#include "vmlinux/vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct rb_node {
	unsigned long __rb_parent_color;
	struct rb_node *rb_right, *rb_left;
};

struct hrtimer_clock_base {
	struct hrtimer_cpu_base *cpu_base;
	unsigned int index;
	struct timerqueue_head {
		struct rb_node *root; /* under other names, but always first */
	} active;
	__s64 offset;
};

struct hrtimer_cpu_base {
	struct hrtimer_clock_base clock_base[1];
};

struct hrtimer {
	__s64 _softexpires;
	struct hrtimer_clock_base *base;
};

struct timer_list {
	struct hlist_node {
		struct hlist_node **pprev;
	} entry;
	unsigned long expires;
	void *function;
};

struct sock_fprog_kern {
	__u16 len;
	struct sock_filter *filter;
};

struct bpf_prog {
	struct sock_fprog_kern *orig_prog;
};

struct seccomp_filter {
	struct seccomp_filter *prev;
	struct bpf_prog *prog;
};

/* libbpf ignores what follows the three underscores. */
struct task_struct___paused {
	struct seccomp {
		struct seccomp_filter *filter;
	} seccomp;
	struct {
		unsigned long sig[1];
	} blocked;
	struct thread_struct___paused {
		unsigned long sp;
	} thread;
};

#pragma clang attribute pop
