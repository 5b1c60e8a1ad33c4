/* The state that the threads of the guard's process share.
 *
 * There is the main thread, two threads that repair code for held threads, and one on each CPU
 * that catches traps. The state lasts as long as the process. Its tables each have their own
 * lock, and the requests are shared with BPF, which is why their tickets are accessed
 * atomically.
 *
 * guard.h says what the guard is for, and bpf/abi/guard.h describes requests and their tickets. */
#pragma once

#include "user/capture/guard_programs.h"
#include "user/guard/debuggers.h"
#include "user/guard/mutable_code.h"
#include "user/guard/realtime.h"

struct service {
	struct guard_programs *programs;
	struct process_trees trees;
	struct debugged debugged;
	struct mutable_code mutable_code;
	struct guard_state *state;
	int notices;		 /* the socket for notices to allocbpf */
	int caught;		 /* an eventfd, written when a trap is ready to be repaired */
	_Atomic bool is_seizing; /* a thread of the guard is in PTRACE_SEIZE */
	_Atomic unsigned seized; /* how many threads the guard has under ptrace */
};

static inline __u64 request_ticket(const struct hold_request *slot)
{
	return __atomic_load_n(&slot->ticket, __ATOMIC_ACQUIRE);
}

static inline struct span request_span(const struct hold_request *request)
{
	return (struct span){ request->start, request->start + request->length };
}

/* Frees the request, which lets the thread that posted it go on. */
static inline void request_free(struct hold_request *slot)
{
	__atomic_store_n(&slot->ticket, TICKET_FREE, __ATOMIC_RELEASE);
}
