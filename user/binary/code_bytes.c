#include "user/binary/code_bytes.h"

struct code_bytes code_bytes_of_segment(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		struct code_bytes code = { .address = segment.p_vaddr, .elf = elf };

		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz &&
		    (code.bytes = elf_file_code(elf, code.address, &code.size)))
			return code;
	}
	return (struct code_bytes){ 0 };
}

bool code_bytes_decode(const struct code_bytes *code, uint64_t address,
		       struct instruction *instruction)
{
	uint64_t into = address - code->address;

	return into < code->size &&
	       instruction_decode(code->bytes + into, code->size - into, address, instruction);
}

bool code_bytes_find_call(const struct code_bytes *code, uint64_t address, struct instruction *call)
{
	struct instruction at;
	bool found = false;

	for (size_t length = SHORTEST_CALL; length <= LONGEST_CALL; length++) {
		if (!code_bytes_decode(code, address - length, &at) || at.length != length ||
		    at.flow != FLOW_CALL)
			continue;
		/* Bytes that only look like a direct call seldom lead to code. */
		if (at.target && code_bytes_hold(code, at.target)) {
			*call = at;
			return true;
		}
		if (!found)
			*call = at;
		found = true;
	}
	return found;
}

/* For the sake of a shadow stack, Boost.Context calls a computed jump instead. */
bool code_bytes_follow_computed_call(const struct code_bytes *code, uint64_t address)
{
	struct instruction call, callee;

	return code_bytes_find_call(code, address, &call) &&
	       (!call.target ||
		(code_bytes_decode(code, call.target, &callee) && callee.flow == FLOW_UNKNOWN));
}

bool code_bytes_follow_system_call(const struct code_bytes *code, uint64_t address)
{
	uint64_t into = address - code->address;

	return into >= SYSTEM_CALL_BYTES && into <= code->size &&
	       instruction_is_system_call(code->bytes + into - SYSTEM_CALL_BYTES);
}

bool code_bytes_return_from_signal(const struct code_bytes *code, uint64_t address)
{
	uint64_t into = address - code->address;

	return into < code->size &&
	       instruction_is_signal_return(code->bytes + into, code->size - into);
}
