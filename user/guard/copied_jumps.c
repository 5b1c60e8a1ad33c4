#include "user/guard/copied_jumps.h"

#include "bpf/abi/records.h"
#include "user/remote/ptrace.h"

#include <string.h>

static bool is_copied_to(struct jumps jumps, const struct signature *jump, struct memory *memory,
			 uint64_t address)
{
	uint8_t code[SIGNATURE_BYTES];
	size_t before = CONTEXT_BYTES;
	size_t size = memory_read_some(memory, address - before, code, sizeof(code));

	/* The page before may not be mapped. */
	if (!size) {
		before = MIN(before, address % page_bytes());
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

bool copied_jump_retry(struct jumps jumps, pid_t thread)
{
	struct thread_state state;
	uint8_t code[MAX_CHANGE_BYTES];

	if (!thread_faulted_at_pc(thread, &state))
		return false;

	SCOPED_MEMORY struct memory *memory = memory_open_thread(thread, false);
	const struct signature *jump = find_jump(jumps, memory, state.pc);

	if (!jump)
		return false;
	thread_state_undo_jump(&state, jump->changed + CONTEXT_BYTES, state.pc - jump->reach);
	return memory_read(memory, state.pc, code, jump->length) &&
	       !memcmp(code, jump->original + CONTEXT_BYTES, jump->length) &&
	       thread_state_write(thread, &state);
}
