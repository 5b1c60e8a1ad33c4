#include "user/remote/breakpoint.h"

#include "user/arch/instruction.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

/* `int $3` raises the same signal, and is these two bytes. */
enum { INTERRUPT_OPCODE = 0xcd, BREAKPOINT_VECTOR = 3 };

/* Reads an aligned word, which cannot cross into a page that is not mapped. -1 on failure. */
static int read_byte(pid_t thread, uint64_t address)
{
	errno = 0;

	unsigned long word = ptrace(PTRACE_PEEKTEXT, thread, address & ~7ULL, 0);

	return errno ? -1 : (uint8_t)(word >> address % 8 * 8);
}

bool breakpoint_retry(pid_t thread)
{
	struct user_regs_struct registers;
	siginfo_t info;

	if (ptrace(PTRACE_GETSIGINFO, thread, 0, &info) || info.si_code != SI_KERNEL ||
	    ptrace(PTRACE_GETREGS, thread, 0, &registers))
		return false;

	int byte = read_byte(thread, --registers.rip);

	if (byte < 0 || byte == BREAKPOINT ||
	    (byte == BREAKPOINT_VECTOR && read_byte(thread, registers.rip - 1) == INTERRUPT_OPCODE))
		return false;
	return !ptrace(PTRACE_SETREGS, thread, 0, &registers);
}
