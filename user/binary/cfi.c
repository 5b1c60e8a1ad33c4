#include "user/binary/cfi.h"

#include "user/base/memory.h"

#define MAX_UNINDEXED_BYTES (512 * KIB)

static const union rule unfollowed = { .kind = RULE_UNFOLLOWED };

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

enum location { UNDEFINED, UNCHANGED, NEAR_CFA, AT_FP, ELSEWHERE };

/* Where the caller's value of a register is. */
static enum location find_register(Dwarf_Frame *row, int number, int64_t *cfa_offset)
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
	} else if ((offset = plt_cfa_offset(ops, count, address))) {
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
	enum location return_address = find_register(row, return_register, &return_offset);
	enum location fp = find_register(row, DWARF_FP, &fp_offset);
	union rule rule = rule_for_cfa(row, address);

	if (is_signal)
		return (union rule){ .kind = RULE_SIGNAL };
	if (return_address == UNDEFINED)
		return (union rule){ .kind = RULE_ROOT };
	rule.return_depth = ~return_offset / (int)sizeof(uint64_t);
	if (return_address != NEAR_CFA || return_offset != return_address_offset(rule) ||
	    fp == ELSEWHERE || (fp == AT_FP) != (rule.kind == RULE_REALIGNED) ||
	    fp_offset != (int16_t)fp_offset)
		return unfollowed;
	rule.fp_offset = (int16_t)fp_offset;
	return rule;
}

union rule cfi_stated_rule(struct cfi *cfi, uint64_t address)
{
	SCOPED Dwarf_Frame *row = row_at(cfi, address);

	return row ? rule_for_row(row, address) : (union rule){ .word = 0 };
}

bool cfi_is_go(const struct cfi *cfi)
{
	return elf_file_section(cfi->elf, ".go.buildinfo");
}

bool cfi_begins_function(const struct cfi *cfi, uint64_t address)
{
	SCOPED Dwarf_Frame *row = row_at(cfi, address);
	Dwarf_Addr start = 0;

	if (!row)
		return false;
	dwarf_frame_info(row, &start, NULL, NULL);

	union rule rule = rule_for_row(row, address);

	return start == address && (rule.kind == RULE_ROOT || rule.word == RULE_AT_ENTRY.word);
}
