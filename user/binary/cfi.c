#include "user/binary/cfi.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/elf_file.h"
#include "user/binary/epilogue.h"
#include "user/binary/frame_layout.h"
#include "user/binary/prologue.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

/* DWARF's numbers for the registers. */
enum { DWARF_FP = 6, DWARF_SP = 7 };

/* How much hand-written code without CFI may follow a file's entry point. */
#define START_CODE_BYTES 128

#define MAX_UNINDEXED_BYTES (512 * KIB)

static const union rule root = { .kind = RULE_ROOT };
static const union rule signal_frame = { .kind = RULE_SIGNAL };
static const union rule unfollowed = { .kind = RULE_UNFOLLOWED };

struct cfi {
	Elf *elf;
	Dwarf_CFI *table;
	bool looked_for_musl, is_musl;
};

/* Without an index, libdw keeps every entry that it passes on its way to the one wanted. */
static bool fits_in_memory(Elf *elf)
{
	GElf_Shdr header;

	return elf_file_section(elf, ".eh_frame_hdr") ||
	       !gelf_getshdr(elf_file_section(elf, ".eh_frame"), &header) ||
	       header.sh_size <= MAX_UNINDEXED_BYTES;
}

struct cfi *cfi_open(int fd)
{
	struct cfi *cfi = NEW(struct cfi);

	cfi->elf = elf_file_open(fd);
	cfi->table = cfi->elf && fits_in_memory(cfi->elf) ? dwarf_getcfi_elf(cfi->elf) : NULL;
	return cfi;
}

void cfi_close(struct cfi *cfi)
{
	if (!cfi)
		return;
	dwarf_cfi_end(cfi->table);
	elf_end(cfi->elf);
	free(cfi);
}

static Dwarf_Frame *row_at(const struct cfi *cfi, uint64_t address)
{
	Dwarf_Frame *row;

	return dwarf_cfi_addrframe(cfi->table, address, &row) ? NULL : row;
}

enum whereabouts { UNDEFINED, UNCHANGED, NEAR_CFA, AT_FP, ELSEWHERE };

/* Where the caller's value of a register is. */
static enum whereabouts find_register(Dwarf_Frame *row, int number, int64_t *cfa_offset)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(row, number, room, &ops, &count))
		return ELSEWHERE;
	if (!count)
		return ops ? UNDEFINED : UNCHANGED;
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
		*cfa_offset = (int64_t)ops[1].number;
		return NEAR_CFA;
	}
	/* libdw puts the CFA before every expression. */
	return count <= 2 && ops[count - 1].atom == DW_OP_breg0 + DWARF_FP && !ops[count - 1].number
		       ? AT_FP
		       : ELSEWHERE;
}

/* The linker gives all stubs of a procedure linkage table one expression: from some byte of each
 * 16 on, a word has been pushed. */
static bool is_stub_expression(const Dwarf_Op *ops, size_t count)
{
	return count == 9 && ops[0].atom == DW_OP_breg0 + DWARF_SP && ops[2].atom == DW_OP_lit15 &&
	       ops[4].atom >= DW_OP_lit0 && ops[4].atom <= DW_OP_lit15 && ops[5].atom == DW_OP_ge;
}

static union rule rule_for_cfa(Dwarf_Frame *row, uint64_t address)
{
	enum rule_kind kind = RULE_UNFOLLOWED;
	int64_t offset = 0;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(row, &ops, &count))
		return unfollowed;
	if (count == 1 && ops[0].atom == DW_OP_bregx) {
		offset = (int64_t)ops[0].number2;
		if (ops[0].number == DWARF_SP || ops[0].number == DWARF_FP)
			kind = ops[0].number == DWARF_SP ? RULE_FROM_SP : RULE_FROM_FP;
	} else if (count == 2 && ops[0].atom == DW_OP_breg0 + DWARF_FP &&
		   ops[1].atom == DW_OP_deref) {
		offset = (int64_t)ops[0].number;
		kind = RULE_REALIGNED;
	} else if (is_stub_expression(ops, count)) {
		offset = (int32_t)ops[0].number +
			 (address % 16 >= ops[4].atom - 0U - DW_OP_lit0) * 8L;
		kind = RULE_FROM_SP;
	}
	if (offset != (int32_t)offset)
		return unfollowed;
	return (union rule){ .kind = kind, .cfa_offset = (int32_t)offset };
}

static union rule rule_for_row(Dwarf_Frame *row, uint64_t address)
{
	bool is_signal = false;
	int return_register = dwarf_frame_info(row, NULL, NULL, &is_signal);
	int64_t return_offset = 0, fp_offset = 0;
	enum whereabouts return_address = find_register(row, return_register, &return_offset);
	enum whereabouts fp = find_register(row, DWARF_FP, &fp_offset);
	union rule rule = rule_for_cfa(row, address);

	if (is_signal)
		return signal_frame;
	if (return_address == UNDEFINED)
		return root;
	if (return_address != NEAR_CFA || return_offset != -8 || fp == ELSEWHERE ||
	    (fp == AT_FP) != (rule.kind == RULE_REALIGNED) || fp_offset != (int16_t)fp_offset)
		return unfollowed;
	rule.fp_offset = (int16_t)fp_offset;
	return rule;
}

union rule cfi_stated_rule(struct cfi *cfi, uint64_t address)
{
	SCOPED Dwarf_Frame *row = row_at(cfi, address);

	return row ? rule_for_row(row, address) : (union rule){ .word = 0 };
}

/* Shared, or linked in. */
static void note_musl(void *is_musl, const struct symbol *symbol)
{
	*(bool *)is_musl |=
		!strcmp(symbol->name, "__dls3") || !strcmp(symbol->name, "libc_start_main_stage2");
}

static bool has_musl(struct cfi *cfi)
{
	if (!cfi->looked_for_musl)
		elf_file_symbols(cfi->elf, note_musl, &cfi->is_musl);
	cfi->looked_for_musl = true;
	return cfi->is_musl;
}

bool cfi_is_go(const struct cfi *cfi)
{
	return cfi->elf && elf_file_section(cfi->elf, ".go.buildinfo");
}

struct code_bytes cfi_code(const struct cfi *cfi, uint64_t address)
{
	return code_bytes_of_segment(cfi->elf, address);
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

static bool begins_function(const struct cfi *cfi, uint64_t address)
{
	SCOPED Dwarf_Frame *row = row_at(cfi, address);
	Dwarf_Addr start = 0;

	if (!row)
		return false;
	dwarf_frame_info(row, &start, NULL, NULL);

	union rule rule = rule_for_row(row, address);

	return start == address && (rule.kind == RULE_ROOT || rule.word == RULE_AT_ENTRY.word);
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
bool cfi_is_planted(struct cfi *cfi, uint64_t address, uint64_t callee)
{
	struct code_bytes code = cfi_code(cfi, address);
	struct instruction at;
	uint64_t next = address + 1;

	/* The function before a planted one may end in a call that never returns. */
	if (code_bytes_find_call(&code, next, &at))
		return callee != CALLEE_UNKNOWN && begins_function(cfi, next) &&
		       !may_have_called(cfi, &code, &at, callee);
	if (!code_bytes_decode(&code, next, &at) || code_bytes_follow_system_call(&code, next) ||
	    code_bytes_return_from_signal(&code, next) || cfi_is_go(cfi))
		return false;
	return begins_function(cfi, next) || never_returns(&code, next, false);
}

/* musl's functions that start a program or a thread call it through a pointer, and never return. */
static bool is_in_musls_starter(struct cfi *cfi, const struct code_bytes *code,
				const char *function, uint64_t address)
{
	static const char *const starters[] = {
		"__libc_start_main", "libc_start_main_stage2", "start", "start_c11", "__clone",
	};
	bool is_starter = !function;

	for (size_t i = 0; function && i < ARRAY_SIZE(starters); i++)
		is_starter |= !strcmp(function, starters[i]);
	return is_starter && code_bytes_follow_computed_call(code, address + 1) &&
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
	    (!interrupted && cfi_is_planted(cfi, address, CALLEE_UNKNOWN)) ||
	    (!interrupted && is_in_musls_starter(cfi, code, function.name, address)))
		return root;
	return (union rule){ .word = 0 };
}

union rule cfi_prologue_rule(struct cfi *cfi, uint64_t address)
{
	struct code_bytes code = cfi_code(cfi, address);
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
	       (stated.word || cfi_prologue_rule(cfi, address).word == RULE_AT_ENTRY.word);
}

union rule cfi_rule(struct cfi *cfi, uint64_t address, bool interrupted)
{
	struct code_bytes code = cfi_code(cfi, address);

	if (code_bytes_return_from_signal(&code, address + 1))
		return signal_frame;

	union rule rule = cfi_stated_rule(cfi, address);

	if (!interrupted && starts_fiber(cfi, &code, address, rule) && !cfi_is_go(cfi))
		return root;
	return rule.word || !code.size ? rule : rule_from_code(cfi, &code, address, interrupted);
}
