#include "user/gate/remote_call.h"

#include "user/gate/assembler.h"
#include "user/gate/file.h"
#include "user/gate/refusal.h"
#include "user/gate/thread.h"

#include <errno.h>
#include <linux/rseq.h>
#include <signal.h>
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
	    remote->registers.rip - sequence.start_ip < sequence.post_commit_offset)
		remote->registers.rip = sequence.abort_ip;
}

/* None of it changes the flags. rbx holds the file. */
static void write_stub(struct assembler *out, struct remote_call *remote)
{
	struct user_regs_struct home = remote->registers;

	registers_restart_call(&home);

	uint64_t mask = emit_data(out, &remote->signal_mask, sizeof(remote->signal_mask));
	uint64_t resume = emit_data(out, &home.rip, sizeof(home.rip));

	remote->name = emit_data(out, GATE_NAME, sizeof(GATE_NAME));
	remote->opening = EMIT(out, SYSCALL);
	EMIT(out, MOV, REG(EBX), REG(EAX));
	EMIT(out, JMP, number(assembler_here(out) + SHORT_JUMP_BYTES + SYSTEM_CALL_BYTES));
	remote->calling = EMIT(out, SYSCALL);
	remote->closing = EMIT(out, MOV, REG(EDI), REG(EBX));
	EMIT(out, MOV, REG(EAX), number(SYS_close));
	EMIT(out, SYSCALL);

	EMIT(out, MOV, REG(EDI), number(SIG_SETMASK));
	EMIT(out, LEA, REG(RSI), AT(RIP, mask));
	EMIT(out, MOV, REG(EDX), number(0));
	EMIT(out, MOV, REG(R10D), number(sizeof(remote->signal_mask)));
	EMIT(out, MOV, REG(EAX), number(SYS_rt_sigprocmask));
	EMIT(out, SYSCALL);

	EMIT(out, MOV, REG(RAX), number(home.rax));
	EMIT(out, MOV, REG(RBX), number(home.rbx));
	EMIT(out, MOV, REG(RCX), number(home.rcx));
	EMIT(out, MOV, REG(RDX), number(home.rdx));
	EMIT(out, MOV, REG(RSI), number(home.rsi));
	EMIT(out, MOV, REG(RDI), number(home.rdi));
	EMIT(out, MOV, REG(R8), number(home.r8));
	EMIT(out, MOV, REG(R9), number(home.r9));
	EMIT(out, MOV, REG(R10), number(home.r10));
	EMIT(out, MOV, REG(R11), number(home.r11));
	EMIT(out, JMP, AT(RIP, resume));
}

bool remote_call_begin(struct remote_call *remote)
{
	struct assembler out = { .base = remote->stub };

	remote->file = -1;
	if (ptrace(PTRACE_GETREGS, remote->thread, 0, &remote->registers) ||
	    ptrace(PTRACE_GETSIGMASK, remote->thread, sizeof(remote->signal_mask),
		   &remote->signal_mask))
		return false;
	abort_sequence(remote);
	write_stub(&out, remote);

	SCOPED uint8_t *stub = out.bytes;

	errno = out.failed || out.size > STUB_BYTES ? ENOSPC : ESRCH;
	return errno != ENOSPC &&
	       memory_read(remote->memory, remote->stub, remote->replaced, STUB_BYTES) &&
	       memory_write(remote->memory, remote->stub, stub, out.size);
}

/* Signals wait from the moment at which the stub is sure to let them in again. */
static long run_from(struct remote_call *remote, uint64_t start, const struct system_call *call)
{
	struct user_regs_struct registers = remote->registers;
	const uint64_t all_signals = UINT64_MAX;

	registers.rip = start;
	registers.orig_rax = -1;
	registers.rax = call->number;
	registers.rbx = remote->file;
	registers.rdi = start == remote->opening ? remote->name : call->arguments[0];
	registers.rsi = call->arguments[1];
	registers.rdx = call->arguments[2];
	registers.r10 = call->arguments[3];
	registers.r8 = call->arguments[4];
	registers.r9 = call->arguments[5];
	remote->is_lost =
		remote->is_lost || ptrace(PTRACE_SETREGS, remote->thread, 0, &registers) ||
		ptrace(PTRACE_SETSIGMASK, remote->thread, sizeof(all_signals), &all_signals) ||
		!thread_run_call(remote->thread) ||
		ptrace(PTRACE_GETREGS, remote->thread, 0, &registers);
	remote->is_under_way = true;
	return remote->is_lost ? -ESRCH : (long)registers.rax;
}

long remote_call_make(struct remote_call *remote, const struct system_call *call)
{
	if (call->number != SYS_memfd_create)
		return run_from(remote, remote->calling, call);
	return remote->file = run_from(remote, remote->opening, call);
}

/* From a plain stop, the kernel itself goes on with the call that the thread was in, or lets a
 * signal that has come meanwhile break it off. */
void remote_call_end(struct remote_call *remote)
{
	if (remote->is_under_way) {
		run_from(remote, remote->closing, &stub_calls[0]);
		if (remote->is_lost || !thread_settle(remote->thread) ||
		    ptrace(PTRACE_SETSIGMASK, remote->thread, sizeof(remote->signal_mask),
			   &remote->signal_mask) ||
		    ptrace(PTRACE_SETREGS, remote->thread, 0, &remote->registers))
			return;
	}
	memory_write(remote->memory, remote->stub, remote->replaced, STUB_BYTES);
}
