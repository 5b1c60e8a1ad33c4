#include "user/remote/seccomp.h"

#include "user/arch/thread_registers.h"
#include "user/capture/pause_programs.h"
#include "user/process/threads.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>

/* Classic BPF. Each function that runs part of it returns false where there is no telling. */
struct machine {
	uint32_t a, x, memory[BPF_MEMWORDS];
	size_t next;
};

static bool read_field(const struct system_call *call, uint32_t offset, uint32_t *value)
{
	struct seccomp_data data = { .nr = (int)call->number, .arch = audit_architecture };
	size_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(*data.args);

	if (offset % sizeof(*value) || offset >= sizeof(data) ||
	    (offset >= offsetof(struct seccomp_data, instruction_pointer) &&
	     (offset < offsetof(struct seccomp_data, args) || call->unknown >> argument & 1)))
		return false;
	memcpy(data.args, call->arguments, sizeof(data.args));
	memcpy(value, (char *)&data + offset, sizeof(*value));
	return true;
}

static bool load(const struct machine *machine, const struct sock_filter *step,
		 const struct system_call *call, uint32_t *value)
{
	switch (BPF_MODE(step->code)) {
	case BPF_ABS:
		return read_field(call, step->k, value);
	case BPF_IMM:
		*value = step->k;
		return true;
	case BPF_LEN:
		*value = sizeof(struct seccomp_data);
		return true;
	case BPF_MEM:
		*value = machine->memory[step->k % BPF_MEMWORDS];
		return true;
	default:
		return false;
	}
}

static bool compute(uint32_t *a, unsigned operation, uint32_t operand)
{
	if ((operation == BPF_DIV && !operand) ||
	    ((operation == BPF_LSH || operation == BPF_RSH) && operand >= 32))
		return false;
	/* clang-format off */
	switch (operation) {
	case BPF_ADD: *a += operand; return true;
	case BPF_SUB: *a -= operand; return true;
	case BPF_MUL: *a *= operand; return true;
	case BPF_DIV: *a /= operand; return true;
	case BPF_AND: *a &= operand; return true;
	case BPF_OR: *a |= operand; return true;
	case BPF_XOR: *a ^= operand; return true;
	case BPF_LSH: *a <<= operand; return true;
	case BPF_RSH: *a >>= operand; return true;
	case BPF_NEG: *a = -*a; return true;
	default: return false;
	}
	/* clang-format on */
}

static bool jump(struct machine *machine, const struct sock_filter *step, uint32_t operand)
{
	bool taken;

	/* clang-format off */
	switch (BPF_OP(step->code)) {
	case BPF_JA: machine->next += step->k; return true;
	case BPF_JEQ: taken = machine->a == operand; break;
	case BPF_JGT: taken = machine->a > operand; break;
	case BPF_JGE: taken = machine->a >= operand; break;
	case BPF_JSET: taken = machine->a & operand; break;
	default: return false;
	}
	/* clang-format on */
	machine->next += taken ? step->jt : step->jf;
	return true;
}

static bool run_step(struct machine *machine, const struct sock_filter *step,
		     const struct system_call *call)
{
	uint32_t operand = BPF_SRC(step->code) == BPF_X ? machine->x : step->k;

	switch (BPF_CLASS(step->code)) {
	case BPF_LD:
		return load(machine, step, call, &machine->a);
	case BPF_LDX:
		return load(machine, step, call, &machine->x);
	case BPF_ST:
	case BPF_STX:
		machine->memory[step->k % BPF_MEMWORDS] =
			BPF_CLASS(step->code) == BPF_ST ? machine->a : machine->x;
		return true;
	case BPF_ALU:
		return compute(&machine->a, BPF_OP(step->code), operand);
	case BPF_JMP:
		return jump(machine, step, operand);
	default:
		if (BPF_MISCOP(step->code) == BPF_TAX)
			machine->x = machine->a;
		else
			machine->a = machine->x;
		return true;
	}
}

bool filter_allows(const struct sock_filter *filter, size_t length, const struct system_call *call)
{
	for (struct machine machine = { 0 }; machine.next < length;) {
		const struct sock_filter *step = &filter[machine.next++];
		uint32_t action = (BPF_RVAL(step->code) == BPF_A ? machine.a : step->k) &
				  SECCOMP_RET_ACTION_FULL;

		if (BPF_CLASS(step->code) == BPF_RET)
			return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
		if (!run_step(&machine, step, call))
			break;
	}
	return false;
}

/* ptrace spares us the loading of BPF programs, but tells only of a thread that we hold stopped,
 * and only if we have no filter ourselves. */
static long read_filter(pid_t thread, long index, struct sock_filter *filter)
{
	long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, filter);

	return length < 0 && errno != ENOENT ? seccomp_filter_read(thread, index, filter) : length;
}

/* A thread with no filter is in the strict mode, which allows next to nothing. */
enum seccomp_verdict seccomp_judge(pid_t thread, const struct system_call *call)
{
	SCOPED struct sock_filter *filter = NEW_ARRAY(struct sock_filter, BPF_MAXINSNS);

	for (long index = 0;; index++) {
		long length = read_filter(thread, index, filter);

		if (length < 0 && errno != ENOENT)
			return SECCOMP_UNREADABLE;
		if (length < 0)
			return index ? SECCOMP_ALLOWS : SECCOMP_FORBIDS;
		if (!filter_allows(filter, length, call))
			return SECCOMP_FORBIDS;
	}
}

bool thread_may_call(pid_t thread, long number)
{
	const struct system_call call = { .number = number, .unknown = UINT8_MAX };

	return !thread_read_status(thread).has_seccomp ||
	       seccomp_judge(thread, &call) == SECCOMP_ALLOWS;
}
