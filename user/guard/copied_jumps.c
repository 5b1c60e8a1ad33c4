#include "user/guard/copied_jumps.h"

#include "bpf/abi/records.h"
#include "user/gate/detour.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

static bool is_copied_to(struct jumps jumps, const struct signature *jump, struct memory *memory,
			 uint64_t address)
{
	uint8_t code[SIGNATURE_BYTES];
	size_t before = CONTEXT_BYTES;
	size_t size = memory_read_some(memory, address - before, code, sizeof(code));

	/* The page before may not be mapped. */
	if (!size) {
		before = MIN(before, address % PAGE_BYTES);
		size = memory_read_some(memory, address - before, code, sizeof(code));
	}

	const struct excerpt excerpt = { code, size, address - before, jumps.address, false };

	return size > before && signature_at(jumps.set, &excerpt, before) == jump;
}

static const struct signature *find_jump(struct jumps jumps, struct memory *memory,
					 uint64_t landing)
{
	for (size_t i = 0; i < jumps.set->count; i++) {
		const struct signature *jump = &jumps.set->all[i];

		if (is_copied_to(jumps, jump, memory, landing - jump->reach))
			return jump;
	}
	return NULL;
}

uint64_t copied_jump_find(struct jumps jumps, struct memory *memory, uint64_t landing)
{
	const struct signature *jump = find_jump(jumps, memory, landing);

	return jump ? landing - jump->reach : 0;
}

static bool has_landed_badly(pid_t thread, struct user_regs_struct *registers)
{
	siginfo_t info;

	return !ptrace(PTRACE_GETSIGINFO, thread, 0, &info) && info.si_code > 0 &&
	       !ptrace(PTRACE_GETREGS, thread, 0, registers) &&
	       (uintptr_t)info.si_addr == registers->rip;
}

bool copied_jump_is_possible(pid_t thread)
{
	struct user_regs_struct registers;

	return has_landed_badly(thread, &registers);
}

bool copied_jump_retry(struct jumps jumps, pid_t thread)
{
	struct user_regs_struct registers;
	uint8_t code[MAX_CHANGE_BYTES];

	if (!has_landed_badly(thread, &registers))
		return false;

	SCOPED_MEMORY struct memory *memory = memory_open_thread(thread, false);
	const struct signature *jump = find_jump(jumps, memory, registers.rip);

	if (!jump)
		return false;
	registers.rip -= jump->reach;
	if (jump->changed[CONTEXT_BYTES] == NEAR_CALL)
		registers.rsp += sizeof(uint64_t);
	return memory_read(memory, registers.rip, code, jump->length) &&
	       !memcmp(code, jump->original + CONTEXT_BYTES, jump->length) &&
	       !ptrace(PTRACE_SETREGS, thread, 0, &registers);
}
