/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Recognising the system calls that change an address space, whatever their numbers are on this
 * processor.
 *
 *     machine_system_calls.h, in the architecture's folder, defines three functions:
 *
 *   system_call_of()          which of these calls a number stands for
 *   system_call_read()        fills in a finished_call from the registers
 *   system_call_translate()   rewrites that to the usual 64-bit form of the call, with any
 *                             address that was mapped as its result */
#pragma once

#include "bpf/arch/registers.h"

enum system_call {
	CALL_OTHER,
	CALL_MMAP,
	CALL_MUNMAP,
	CALL_BRK,
	CALL_MREMAP,
	CALL_SHMAT,
	CALL_SHMDT,
	CALL_IO_SETUP,
	CALL_IO_DESTROY,
	CALL_MAP_SHADOW_STACK,
	CALL_OTHER_FORMS, /* an architecture may number four forms of its own from here */
	/* These two end the address space, so they are reported as they begin. */
	CALL_EXIT_GROUP = CALL_OTHER_FORMS + 4,
	CALL_EXECVE,
};

struct finished_call {
	__u64 call;
	__u64 arguments[6];
	__u64 result;
};

static __always_inline bool is_error(__u64 result)
{
	const __u64 max_errno = 4095;

	return result >= -max_errno;
}

/* Some system calls store the address that they have mapped at PLACE, instead of returning it. This
 * reads SIZE bytes from there as the result. If that fails, the call counts as failed. */
static __always_inline void take_stored_result(struct finished_call *finished, __u64 place,
					       __u32 size)
{
	if (!is_error(finished->result) &&
	    bpf_probe_read_user(&finished->result, size, (const void *)place))
		finished->result = -1ULL;
}

#include "machine_system_calls.h"
