/* Putting the calling thread under seccomp filters. */
#pragma once

#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD_FIELD(name) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, name))

static inline void add_filter(struct sock_filter *steps, unsigned short count)
{
	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ count, steps }));
}

/* The filter answers one system call with ACTION, and allows the others. */
static inline void filter_call(long number, unsigned action)
{
	struct sock_filter steps[] = {
		LOAD_FIELD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	add_filter(steps, sizeof(steps) / sizeof(*steps));
}
