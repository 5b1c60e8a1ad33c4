/* Whether a thread's seccomp filters would let a system call through.
 *
 * A filter may kill the process for a call that it does not expect. So before a thread is made
 * to make one, its filters are read from the kernel and run on that call here. Any doubt counts
 * as a no. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct system_call {
	const char *name;
	long number;
	uint64_t arguments[6];
	uint8_t unknown; /* a bit for each argument that cannot be told in advance */
};

/* Whether FILTER, of LENGTH instructions, allows CALL. Returns false too if the answer would depend
 * on an unknown argument, or on the address from which the call is made. */
bool filter_allows(const struct sock_filter *filter, size_t length, const struct system_call *call);

enum seccomp_verdict { SECCOMP_ALLOWS, SECCOMP_FORBIDS, SECCOMP_UNREADABLE };

/* Runs the filters of THREAD on CALL. The thread must be under seccomp, but need not be stopped. */
enum seccomp_verdict seccomp_judge(pid_t thread, const struct system_call *call);

/* Whether a thread's filters, if it has any, allow this system call with any arguments. */
bool thread_may_call(pid_t thread, long number);
