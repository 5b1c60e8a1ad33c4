#include "user/remote/remote_call.h"

#include "user/remote/ptrace.h"
#include "user/remote/refusal.h"

#include <errno.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define GET_DISPATCH_CONFIGURATION 0x4211 /* from Linux 6.4 */

static const struct system_call stub_calls[] = {
	{ "close", SYS_close, .unknown = UINT8_MAX },
	{ "rt_sigprocmask", SYS_rt_sigprocmask, { SIG_SETMASK, 0, 0, 8 }, .unknown = 0x32 },
};

static struct error *seccomp_obstacle(pid_t thread, const struct system_call *calls, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		enum seccomp_verdict verdict = seccomp_judge(thread, &calls[i]);

		if (verdict == SECCOMP_FORBIDS)
			return refusal("the seccomp filter of thread %d does not allow %s", thread,
				       calls[i].name);
		if (verdict == SECCOMP_UNREADABLE)
			return error_from_errno("That takes CAP_SYS_ADMIN, and a kernel with "
						"CONFIG_CHECKPOINT_RESTORE. " WITHOUT_FAST,
						"cannot read the seccomp filter of thread %d",
						thread);
	}
	return NULL;
}

/* As under Wine, where a call from a strange place raises SIGSYS. */
static bool dispatches_own_calls(pid_t thread)
{
	struct {
		uint64_t mode, selector, offset, length;
	} dispatch;

	return !ptrace(GET_DISPATCH_CONFIGURATION, thread, sizeof(dispatch), &dispatch) &&
	       dispatch.mode;
}

struct error *remote_call_obstacle(pid_t thread, const struct system_call *calls, size_t count)
{
	if (dispatches_own_calls(thread))
		return refusal("thread %d intercepts its own system calls", thread);
	if (!thread_read_status(thread).has_seccomp)
		return NULL;
	return seccomp_obstacle(thread, calls, count)
		       ?: seccomp_obstacle(thread, stub_calls, ARRAY_SIZE(stub_calls));
}

/* The kernel would abort a restartable sequence now, but cannot once the thread is elsewhere. */
static void abort_sequence(struct remote_call *remote)
{
	struct __ptrace_rseq_configuration area;
	struct rseq_cs sequence;
	uint64_t address;

	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->thread, sizeof(area), &area) > 0 &&
	    memory_read(remote->memory, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
			&address, sizeof(address)) &&
	    memory_read(remote->memory, address, &sequence, sizeof(sequence)) &&
	    remote->home.pc - sequence.start_ip < sequence.post_commit_offset)
		remote->home.pc = sequence.abort_ip;
}

bool remote_call_begin(struct remote_call *remote, const char *file_name)
{
	struct assembler out = { .base = remote->stub };

	remote->file = -1;
	if (!thread_state_read(remote->thread, &remote->home) ||
	    ptrace(PTRACE_GETSIGMASK, remote->thread, sizeof(remote->signal_mask),
		   &remote->signal_mask))
		return false;
	abort_sequence(remote);
	remote->name = emit_data(&out, file_name, strlen(file_name) + 1);
	remote->entries = call_stub_write(&out, &remote->home, remote->signal_mask);

	SCOPED uint8_t *stub = out.bytes;

	errno = out.failed || out.size > STUB_BYTES ? ENOSPC : ESRCH;
	return errno != ENOSPC &&
	       memory_read(remote->memory, remote->stub, remote->replaced, STUB_BYTES) &&
	       memory_write(remote->memory, remote->stub, stub, out.size);
}

static bool set_signal_mask(pid_t thread, uint64_t mask)
{
	return !ptrace(PTRACE_SETSIGMASK, thread, sizeof(mask), &mask);
}

/* Signals are blocked only from the moment at which the stub is sure to unblock them again. */
static long run_from(struct remote_call *remote, uint64_t start, const struct system_call *call)
{
	struct thread_state state = remote->home;

	call_stub_prepare(&state, start, call->number, call->arguments, remote->file);
	remote->is_lost = remote->is_lost || !thread_state_write(remote->thread, &state) ||
			  !set_signal_mask(remote->thread, UINT64_MAX) ||
			  !thread_run_call(remote->thread) ||
			  !thread_state_read(remote->thread, &state);
	remote->is_under_way = true;
	return remote->is_lost ? -ESRCH : state.result;
}

long remote_call_make(struct remote_call *remote, struct system_call call)
{
	if (call.number != SYS_memfd_create)
		return run_from(remote, remote->entries.calling, &call);
	call.arguments[0] = remote->name;
	return remote->file = run_from(remote, remote->entries.opening, &call);
}

/* From a plain stop, the kernel itself goes on with the call that the thread was in, or lets a
 * signal that has come meanwhile interrupt it. */
void remote_call_end(struct remote_call *remote)
{
	if (remote->is_under_way) {
		run_from(remote, remote->entries.closing, &stub_calls[0]);
		if (remote->is_lost || !thread_settle(remote->thread) ||
		    !set_signal_mask(remote->thread, remote->signal_mask) ||
		    !thread_state_write(remote->thread, &remote->home))
			return;
	}
	memory_write(remote->memory, remote->stub, remote->replaced, STUB_BYTES);
}
