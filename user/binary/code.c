#include "user/binary/code.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#define MAX_FORWARDING_JUMPS 4

bool code_decode(const struct code_reader *code, uint64_t address, struct instruction *instruction)
{
	size_t length;
	const uint8_t *bytes = elf_file_code(code->elf, address, &length);

	return bytes && instruction_decode(bytes, length, address, instruction);
}

bool code_decode_first(const struct code_reader *code, uint64_t start, struct instruction *first)
{
	if (!code_decode(code, start, first))
		return false;
	return !instruction_is_landing_pad(first) ||
	       code_decode(code, start + first->length, first);
}

struct destination code_destination(const struct code_reader *code, const struct instruction *jump)
{
	struct instruction stub;

	if (jump->source_address)
		return slot_destination(code->elf, jump->source_address);
	if (jump->target && code_decode_first(code, jump->target, &stub) &&
	    stub.flow == FLOW_JUMP_THROUGH) {
		struct destination linked = slot_destination(code->elf, stub.target);

		if (linked.address || linked.name)
			return linked;
	}
	return (struct destination){ .address = jump->target };
}

bool code_find_named_call(const struct code_reader *code, uint64_t return_address,
			  struct destination *destination)
{
	struct instruction call;
	size_t left;

	/* Code cannot be read backwards with certainty. But bytes that only look like such a call
	 * hardly ever name a function. */
	for (size_t length = DIRECT_CALL_BYTES; length <= SLOT_CALL_BYTES; length++) {
		if (!code_decode(code, return_address - length, &call) || call.flow != FLOW_CALL ||
		    call.length != length)
			continue;
		*destination = code_destination(code, &call);
		if (destination->name || elf_file_code(code->elf, destination->address, &left))
			return true;
	}
	return false;
}

uint64_t code_skip_jumps(const struct code_reader *code, uint64_t start)
{
	struct instruction first;

	for (int i = 0; i < MAX_FORWARDING_JUMPS && code_decode_first(code, start, &first) &&
			(first.flow == FLOW_JUMP || first.flow == FLOW_JUMP_THROUGH);
	     i++) {
		struct destination next = code_destination(code, &first);

		if (!next.address || next.is_ifunc)
			break;
		start = next.address;
	}
	return start;
}

bool is_known_never_to_return(const char *function)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__stack_chk_fail",
		"__chk_fail",
		"_Unwind_Resume",
		"__cxa_throw",
		"__cxa_rethrow",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"__cxa_call_unexpected",
		"_ZSt9terminatev",
		NULL,
	};
	static const char *const throwers[] = { "_ZSt", "__cxa", NULL };

	return is_among(function, names) ||
	       (starts_with_any(function, throwers) && strstr(function, "_throw_"));
}
