/* The registers of a thread that the caller has stopped with ptrace.
 *
 * Code outside arch/ treats a struct user_regs_struct as opaque, and asks for each value by what it
 * means: the program counter, the result of a system call, and so on. A change reaches the thread
 * only through the functions that take a THREAD. Those return false if it is not stopped under the
 * caller's ptrace, as when it has just been killed. */
#pragma once

#include "user/arch/assembler.h"

#include <signal.h>
#include <sys/user.h>

/* What the kernel leaves as the result of a system call that it has interrupted, and will restart.
 * It calls them ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK. */
enum {
	RESTART_IF_ASKED = -512,
	RESTART_ALWAYS = -513,
	RESTART_UNLESS_HANDLED = -514,
	RESTART_BY_BLOCK = -516,
};

/* The AUDIT_ARCH_ value that seccomp filters see for our system calls. */
extern const uint32_t audit_architecture;

/* What a copy of the registers says. */
struct thread_state {
	uint64_t pc, sp, thread_pointer;
	long call; /* the system call that it is in; negative if there is none */
	uint64_t arguments[6];
	long result;	/* -ENOSYS until the call has been made */
	bool is_64_bit; /* it runs 64-bit code, the only kind that we can write */
	struct user_regs_struct raw;
};

bool thread_state_read(pid_t thread, struct thread_state *state);

/* Puts back all that was read into STATE, with its `pc` and `sp` as they are now. */
bool thread_state_write(pid_t thread, const struct thread_state *state);

void thread_set_call_result(pid_t thread, long result);

/* Changes the interrupted system call that the kernel will restart. The sixth argument stays. */
void thread_state_replace_call(struct thread_state *state, long number, const uint64_t *arguments);

/* For a thread that is about to get a SIGTRAP with INFO. If that came from a breakpoint which is no
 * longer in the code, moves STATE back to where the breakpoint was, and returns true. */
bool thread_state_undo_trap(struct thread_state *state, pid_t thread, const siginfo_t *info);

/* Moves STATE back to before JUMP, which the thread has just run at ADDRESS. That is the jump of a
 * detour (see detour.h). */
void thread_state_undo_jump(struct thread_state *state, const uint8_t *jump, uint64_t address);

/* For searching a stack for signal frames. WORD lies two words above a code address. Returns
 * whether it marks that address as the program counter that a signal frame has saved. */
bool is_signal_frame_mark(uint64_t word);

/* The code from which a thread makes system calls for us. After each call it goes on to close a
 * file, restore the signal mask and the registers, and jump to where the thread was. It changes no
 * flags and uses no stack. These are the places at which a thread can be started in it. */
struct call_stub {
	uint64_t opening; /* makes a call whose result is the file to close */
	uint64_t calling; /* makes any other call */
	uint64_t closing; /* makes no other call before it closes the file */
};

/* Writes a stub to OUT. HOME and SIGNAL_MASK are the thread's present registers and signal mask,
 * which the stub restores. */
struct call_stub call_stub_write(struct assembler *out, const struct thread_state *home,
				 uint64_t signal_mask);

/* Sets up STATE to run the stub from START, for a system call. FILE is the one to close, if any. */
void call_stub_prepare(struct thread_state *state, uint64_t start, long number,
		       const uint64_t *arguments, long file);
