/* System calls that a thread of the target makes for us.
 *
 * The thread never depends on allocbpf to get back. Each call is made from a stub that goes on to
 * close what was opened, restore the signal mask and the registers, and jump to where the thread
 * was. While we live, we stop it short of that and set up the next call. The stub uses no stack. */
#pragma once

#include "user/arch/thread_registers.h"
#include "user/remote/memory.h"
#include "user/remote/seccomp.h"

#define STUB_BYTES 192

struct remote_call {
	struct memory *memory;
	pid_t thread;  /* at a plain stop */
	uint64_t stub; /* STUB_BYTES of executable memory that nothing uses */

	struct thread_state home; /* what the thread is to get back */
	uint64_t signal_mask;
	uint8_t replaced[STUB_BYTES];
	struct call_stub entries;
	uint64_t name; /* of the file, in the stub */
	long file;     /* that the thread has open; or negative */
	bool is_under_way, is_lost;
};

/* Why THREAD cannot make these calls and the stub's own; or NULL. That it intercepts its own calls
 * shows only once it is stopped. */
struct error *remote_call_obstacle(pid_t thread, const struct system_call *calls, size_t count);

/* Takes the first three members as set, and writes the stub. False, with errno, if it cannot. */
bool remote_call_begin(struct remote_call *remote, const char *file_name);

/* Returns the result as the kernel has it, or -ESRCH if the thread is lost. A memfd_create is
 * given the FILE_NAME, and its file is closed at the end. */
long remote_call_make(struct remote_call *remote, struct system_call call);

/* Leaves the thread as it was found, and takes the stub away. */
void remote_call_end(struct remote_call *remote);
