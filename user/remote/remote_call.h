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

/* The caller sets `memory`, `thread` and `stub`, and leaves the rest zero. This saves the
 * thread's state and writes the stub. False, with errno, if it cannot. */
bool remote_call_begin(struct remote_call *remote, const char *file_name);

/* Returns the result as the kernel has it, or -ESRCH if the thread is lost. A memfd_create is
 * given the FILE_NAME, and its file is closed at the end. */
long remote_call_make(struct remote_call *remote, struct system_call call);

/* Leaves the thread as it was found, and takes the stub away. */
void remote_call_end(struct remote_call *remote);
