#include "user/binary/cfi.h"

#include "user/base/memory.h"
#include "user/binary/elf_file.h"
#include "user/binary/epilogue.h"
#include "user/binary/x86_64.h"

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

struct place {
	uint64_t address;
	uint64_t function; /* where that starts; 0 if it has no name */
	bool is_starter;
};

static void note_function(void *context, const struct symbol *symbol)
{
	static const char *const starters[] = {
		"__libc_start_main", "libc_start_main_stage2", "start", "start_c11", "__clone",
	};
	struct place *place = context;

	if (symbol->type != STT_FUNC || place->address - symbol->address >= symbol->size)
		return;
	place->function = symbol->address;
	for (size_t i = 0; i < ARRAY_SIZE(starters); i++)
		place->is_starter |= !strcmp(symbol->name, starters[i]);
}

/* musl has no CFI and seldom a frame pointer, but a program that is linked into its file may keep
 * one. What starts a program or a thread never returns. Nor do exit and a program's main loop, but
 * those have other names. */
static union rule rule_in_musl(const struct cfi *cfi, uint64_t address)
{
	union rule rule;
	enum epilogue found = epilogue_find_anywhere(cfi->elf, address, &rule);
	struct place place = { .address = address };

	if (found == EPILOGUE_FOUND)
		return rule;
	elf_file_symbols(cfi->elf, note_function, &place);
	if (place.function && prologue_sets_fp(cfi->elf, place.function, address))
		return FRAME_POINTER_RULE;
	return found == EPILOGUE_NONE && (!place.function || place.is_starter) ? root : unfollowed;
}

static union rule rule_from_code(struct cfi *cfi, uint64_t address)
{
	union rule rule;

	/* Go keeps frame pointers, and moves between stacks in ways that no reading would follow.
	 */
	if (!cfi->elf || elf_file_section(cfi->elf, ".go.buildinfo"))
		return FRAME_POINTER_RULE;
	if (epilogue_find(cfi->elf, address + 1, &rule) == EPILOGUE_FOUND)
		return rule;
	return has_musl(cfi) ? rule_in_musl(cfi, address) : FRAME_POINTER_RULE;
}

union rule cfi_rule(struct cfi *cfi, uint64_t address)
{
	union rule stated = cfi_stated_rule(cfi, address);
	size_t length;
	const uint8_t *next = cfi->elf ? elf_file_code(cfi->elf, address + 1, &length) : NULL;
	GElf_Ehdr header;

	if (next && x86_64_is_signal_return(next, length))
		return signal_frame;
	if (stated.word)
		return stated;
	if (gelf_getehdr(cfi->elf, &header) && header.e_entry &&
	    address - header.e_entry < START_CODE_BYTES)
		return root;
	/* makecontext and its like plant the start of a function as a return address. */
	return cfi_stated_rule(cfi, address + 1).word ? root : rule_from_code(cfi, address);
}
