#include "user/arch/thread_registers.h"

#include "user/arch/x86_64/encoder.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define USER_CODE_SEGMENT 0x33

/* `int $3` raises the same signal as a breakpoint, and is these two bytes. */
enum { INTERRUPT_OPCODE = 0xcd, BREAKPOINT_VECTOR = 3 };

const uint32_t audit_architecture = AUDIT_ARCH_X86_64;

bool thread_state_read(pid_t thread, struct thread_state *state)
{
	struct user_regs_struct raw;

	if (ptrace(PTRACE_GETREGS, thread, 0, &raw))
		return false;
	*state = (struct thread_state){
		.pc = raw.rip,
		.sp = raw.rsp,
		.thread_pointer = raw.fs_base,
		.call = (long)raw.orig_rax,
		.arguments = { raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9 },
		.result = (long)raw.rax,
		.is_64_bit = raw.rip && raw.cs == USER_CODE_SEGMENT,
		.raw = raw,
	};
	return true;
}

bool thread_state_write(pid_t thread, const struct thread_state *state)
{
	struct user_regs_struct raw = state->raw;

	raw.rip = state->pc;
	raw.rsp = state->sp;
	return !ptrace(PTRACE_SETREGS, thread, 0, &raw);
}

void thread_set_call_result(pid_t thread, long result)
{
	ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), result);
}

void thread_state_replace_call(struct thread_state *state, long number, const uint64_t *arguments)
{
	state->raw.orig_rax = number;
	state->raw.rdi = arguments[0];
	state->raw.rsi = arguments[1];
	state->raw.rdx = arguments[2];
	state->raw.r10 = arguments[3];
	state->raw.r8 = arguments[4];
}

/* Reads an aligned word, which cannot cross into a page that is not mapped. -1 on failure. */
static int read_byte(pid_t thread, uint64_t address)
{
	errno = 0;

	unsigned long word = ptrace(PTRACE_PEEKTEXT, thread, address & ~7ULL, 0);

	return errno ? -1 : (uint8_t)(word >> address % 8 * 8);
}

bool thread_state_undo_trap(struct thread_state *state, pid_t thread, const siginfo_t *info)
{
	int byte = info->si_code == SI_KERNEL ? read_byte(thread, --state->pc) : -1;

	return byte >= 0 && byte != BREAKPOINT &&
	       (byte != BREAKPOINT_VECTOR || read_byte(thread, state->pc - 1) != INTERRUPT_OPCODE);
}

void thread_state_undo_jump(struct thread_state *state, const uint8_t *jump, uint64_t address)
{
	state->pc = address;
	if (*jump == NEAR_CALL)
		state->sp += sizeof(uint64_t);
}

/* In a signal frame, the flags and then the code segment follow rip. */
bool is_signal_frame_mark(uint64_t word)
{
	return (uint16_t)word == USER_CODE_SEGMENT;
}

/* Does what the kernel does to go on with a system call that it has interrupted. */
static void restart_call(struct thread_state *state)
{
	long result = state->result;

	if (state->call < 0 || (result != RESTART_IF_ASKED && result != RESTART_ALWAYS &&
				result != RESTART_UNLESS_HANDLED && result != RESTART_BY_BLOCK))
		return;
	state->raw.rax = result == RESTART_BY_BLOCK ? SYS_restart_syscall : state->call;
	state->pc -= SYSTEM_CALL_BYTES;
}

/* rbx holds the file. */
struct call_stub call_stub_write(struct assembler *out, const struct thread_state *home,
				 uint64_t signal_mask)
{
	struct thread_state back = *home;
	struct call_stub stub;

	restart_call(&back);

	uint64_t mask = emit_data(out, &signal_mask, sizeof(signal_mask));
	uint64_t resume = emit_data(out, &back.pc, sizeof(back.pc));

	stub.opening = EMIT(out, SYSCALL);
	EMIT(out, MOV, REG(EBX), REG(EAX));
	EMIT(out, JMP, number(assembler_here(out) + SHORT_JUMP_BYTES + SYSTEM_CALL_BYTES));
	stub.calling = EMIT(out, SYSCALL);
	stub.closing = EMIT(out, MOV, REG(EDI), REG(EBX));
	EMIT(out, MOV, REG(EAX), number(SYS_close));
	EMIT(out, SYSCALL);

	EMIT(out, MOV, REG(EDI), number(SIG_SETMASK));
	EMIT(out, LEA, REG(RSI), AT(RIP, mask));
	EMIT(out, MOV, REG(EDX), number(0));
	EMIT(out, MOV, REG(R10D), number(sizeof(signal_mask)));
	EMIT(out, MOV, REG(EAX), number(SYS_rt_sigprocmask));
	EMIT(out, SYSCALL);

	EMIT(out, MOV, REG(RAX), number(back.raw.rax));
	EMIT(out, MOV, REG(RBX), number(back.raw.rbx));
	EMIT(out, MOV, REG(RCX), number(back.raw.rcx));
	EMIT(out, MOV, REG(RDX), number(back.raw.rdx));
	EMIT(out, MOV, REG(RSI), number(back.raw.rsi));
	EMIT(out, MOV, REG(RDI), number(back.raw.rdi));
	EMIT(out, MOV, REG(R8), number(back.raw.r8));
	EMIT(out, MOV, REG(R9), number(back.raw.r9));
	EMIT(out, MOV, REG(R10), number(back.raw.r10));
	EMIT(out, MOV, REG(R11), number(back.raw.r11));
	EMIT(out, JMP, AT(RIP, resume));
	return stub;
}

void call_stub_prepare(struct thread_state *state, uint64_t start, long number,
		       const uint64_t *arguments, long file)
{
	thread_state_replace_call(state, -1, arguments); /* so that the kernel restarts nothing */
	state->pc = start;
	state->raw.rax = number;
	state->raw.rbx = file;
	state->raw.r9 = arguments[5];
}
