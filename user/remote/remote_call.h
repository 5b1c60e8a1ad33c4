/* Having a stopped thread of the target make system calls for us, such as mmap.
 *
 * The thread never depends on allocbpf to get back to where it was. It makes each call from a
 * stub, a piece of code that we write into spare bytes of the process. After the call, the stub
 * closes the file that was opened, restores the signal mask and the registers, and jumps back.
 * While we live, we stop the thread short of that and set up the next call. If we die, it runs
 * on through the stub. The stub uses no stack. */
#pragma once

#include "user/arch/thread_registers.h"
#include "user/remote/memory.h"
#include "user/remote/seccomp.h"

#define STUB_BYTES 192

struct remote_call {
	struct memory *memory;
	pid_t thread;  /* must be at a STOP_PLAIN: see ptrace.h */
	uint64_t stub; /* STUB_BYTES of executable memory that nothing uses */

	struct thread_state home; /* the registers that the thread is to get back */
	uint64_t signal_mask;
	uint8_t replaced[STUB_BYTES]; /* the bytes that the stub has overwritten */
	struct call_stub entries;
	uint64_t name; /* the address of the file's name, in the stub */
	long file;     /* the descriptor that the thread has opened; or negative */
	/* Whether a call has been attempted, and whether we have lost control of the thread. */
	bool is_under_way, is_lost;
};

/* Returns why THREAD cannot make CALLS and the stub's own calls; or NULL. A thread that intercepts
 * its own system calls can be recognised only once it is stopped. */
struct error *remote_call_obstacle(pid_t thread, const struct system_call *calls, size_t count);

/* The caller sets `memory`, `thread` and `stub`, and leaves the rest zero. This saves the
 * thread's state and writes the stub. False, with errno, if it cannot. */
bool remote_call_begin(struct remote_call *remote, const char *file_name);

/* Has the thread make CALL. Returns the result, which is a negative errno on failure, or -ESRCH if
 * we have lost control of the thread. A memfd_create gets the FILE_NAME from remote_call_begin(),
 * and remote_call_end() closes its file. */
long remote_call_make(struct remote_call *remote, struct system_call call);

/* Leaves the thread as it was found, and takes the stub away. */
void remote_call_end(struct remote_call *remote);
