#include "user/binary/frame_rules.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/epilogue.h"
#include "user/binary/prologue.h"

/* How much hand-written code without CFI may follow a file's entry point. */
#define START_CODE_BYTES 128

static const union rule root = { .kind = RULE_ROOT };

/* Shared, or linked in. */
static bool has_musl(struct cfi *cfi)
{
	for_each_symbol(at, cfi->looked_for_musl ? NULL : cfi->elf)
		cfi->is_musl |= !strcmp(at.symbol.name, "__dls3") ||
				!strcmp(at.symbol.name, "libc_start_main_stage2");
	cfi->looked_for_musl = true;
	return cfi->is_musl;
}

/* Such a part of a function has a symbol, but is jumped to with the frame in place. */
static bool is_cold_part(const char *symbol)
{
	return strstr(symbol, ".cold");
}

static bool never_returns(const struct code_bytes *code, uint64_t next, bool in_call)
{
	return epilogue_find(code, next, in_call, &(union rule){ 0 }) == EPILOGUE_NONE;
}

/* Whether control runs straight from the file's entry point to ADDRESS, and never returns. */
static bool is_in_start_code(const struct cfi *cfi, const struct code_bytes *code, uint64_t address)
{
	GElf_Ehdr header;
	struct instruction at;
	struct symbol function;

	if (!gelf_getehdr(cfi->elf, &header) || !header.e_entry ||
	    address - header.e_entry >= START_CODE_BYTES ||
	    (elf_file_function_at(cfi->elf, address, &function) &&
	     function.address != header.e_entry))
		return false;
	for (uint64_t next = header.e_entry; code_bytes_decode(code, next, &at);) {
		next += at.length;
		if (next > address)
			return epilogue_find(code, next, at.flow == FLOW_CALL,
					     &(union rule){ 0 }) != EPILOGUE_FOUND;
		if (at.flow != FLOW_ON && at.flow != FLOW_CALL && at.flow != FLOW_BRANCH)
			break;
	}
	return false;
}

static bool may_have_called(const struct cfi *cfi, const struct code_bytes *code,
			    const struct instruction *call, uint64_t callee)
{
	struct instruction first;
	struct symbol function;

	if (!call->target || !code_bytes_decode(code, call->target, &first))
		return true;
	if (instruction_is_landing_pad(&first))
		code_bytes_decode(code, first.address + first.length, &first);
	if (first.flow != FLOW_ON)
		return true; /* it may be a linker's stub */
	return callee != CALLEE_ELSEWHERE &&
	       (!elf_file_function_at(cfi->elf, callee, &function) || is_cold_part(function.name) ||
		function.address == call->target);
}

/* makecontext and its like plant the start of a function, and Boost.Context code that exits. Go
 * and V8 plant addresses too, but theirs lead on to the rest of the stack. */
bool frame_is_planted(struct cfi *cfi, uint64_t address, uint64_t callee)
{
	struct code_bytes code = code_bytes_of_segment(cfi->elf, address);
	struct instruction at;
	uint64_t next = address + 1;

	/* The function before a planted one may end in a call that never returns. */
	if (code_bytes_find_call(&code, next, &at))
		return callee != CALLEE_UNKNOWN && cfi_begins_function(cfi, next) &&
		       !may_have_called(cfi, &code, &at, callee);
	if (!code_bytes_decode(&code, next, &at) || code_bytes_follow_system_call(&code, next) ||
	    code_bytes_return_from_signal(&code, next) || cfi_is_go(cfi))
		return false;
	return cfi_begins_function(cfi, next) || never_returns(&code, next, false);
}

/* musl's functions that start a program or a thread call it through a pointer, and never return. */
static bool is_in_musls_starter(struct cfi *cfi, const struct code_bytes *code,
				const char *function, uint64_t address)
{
	static const char *const starters[] = {
		"__libc_start_main", "libc_start_main_stage2", "start", "start_c11", "__clone", NULL
	};

	return (!function || is_among(function, starters)) &&
	       code_bytes_follow_computed_call(code, address + 1) &&
	       never_returns(code, address + 1, true) && has_musl(cfi);
}

/* Go moves between stacks in ways that no reading would follow, so its frame pointers are trusted.
 * But some of its runtime's functions are in assembly, and have no frame. */
static union rule rule_in_go(const struct code_bytes *code, const char *function, uint64_t address,
			     bool interrupted)
{
	bool in_call = !interrupted && !code_bytes_follow_system_call(code, address + 1);
	union rule rule;
	enum epilogue epilogue = epilogue_find(code, address + !interrupted, in_call, &rule);

	if (epilogue == EPILOGUE_SWITCHES ||
	    (function && starts_with(function, "runtime.morestack")))
		return (union rule){ .word = 0 };
	return !in_call && epilogue == EPILOGUE_FOUND && !rule.fp_offset ? rule
									 : FRAME_POINTER_RULE;
}

static union rule rule_from_code(struct cfi *cfi, const struct code_bytes *code, uint64_t address,
				 bool interrupted)
{
	struct symbol function;

	elf_file_function_at(cfi->elf, address, &function);
	if (cfi_is_go(cfi))
		return rule_in_go(code, function.name, address, interrupted);
	if (is_in_start_code(cfi, code, address) ||
	    (!interrupted && frame_is_planted(cfi, address, CALLEE_UNKNOWN)) ||
	    (!interrupted && is_in_musls_starter(cfi, code, function.name, address)))
		return root;
	return (union rule){ .word = 0 };
}

union rule frame_rule_from_prologue(struct cfi *cfi, uint64_t address)
{
	struct code_bytes code = code_bytes_of_segment(cfi->elf, address);
	struct symbol function;
	union rule rule;

	if (elf_file_function_at(cfi->elf, address, &function) && !is_cold_part(function.name) &&
	    prologue_find(&code, function.address, address, &rule) == PROLOGUE_FOUND)
		return rule;
	return (union rule){ .word = 0 };
}

/* A function that was called would have aligned the stack for this call. So this is a stub that was
 * jumped to, on a new stack, to call a fiber's first function. */
static bool starts_fiber(struct cfi *cfi, const struct code_bytes *code, uint64_t address,
			 union rule stated)
{
	return (!stated.word || stated.word == RULE_AT_ENTRY.word) &&
	       code_bytes_follow_computed_call(code, address + 1) &&
	       never_returns(code, address + 1, true) &&
	       (stated.word || frame_rule_from_prologue(cfi, address).word == RULE_AT_ENTRY.word);
}

union rule frame_rule(struct cfi *cfi, uint64_t address, bool interrupted)
{
	struct code_bytes code = code_bytes_of_segment(cfi->elf, address);

	if (code_bytes_return_from_signal(&code, address + 1))
		return (union rule){ .kind = RULE_SIGNAL };

	union rule rule = cfi_stated_rule(cfi, address);

	if (!interrupted && starts_fiber(cfi, &code, address, rule) && !cfi_is_go(cfi))
		return root;
	return rule.word || !code.size ? rule : rule_from_code(cfi, &code, address, interrupted);
}
