#include "user/gate/fde_copy.h"

#include "user/arch/gate_abi.h"

#include <dwarf.h>
#include <string.h>

#define RECORD_ALIGNMENT 8
#define FORMAT_MASK 0x0f
#define BASE_MASK 0x70

/* How the two usual CIEs go on after their length, up to the encodings. The second is for functions
 * with exception handlers: it has a personality routine, and its FDEs have a table for that. */
static const char plain_cie[] = "\0\0\0\0\1zR\0" CIE_FACTORS "\1";
static const char handling_cie[] = "\0\0\0\0\1zPLR\0" CIE_FACTORS "\7";

/* Offsets in an FDE. */
enum { CIE_DISTANCE = 4, CODE_START = 8, DATA_SIZE = 16, HANDLERS = 17 };

/* A CIE or an FDE, in the file. */
struct record {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

static uint32_t read_word(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* Its size is 0 if it is not all there. */
static struct record find_record(Elf *elf, uint64_t bias, uint64_t address)
{
	size_t file_size = 0;
	const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_size);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
		uint64_t within = address - bias - segment.p_vaddr, at = segment.p_offset + within;

		if (segment.p_type == PT_LOAD && within < segment.p_filesz && at < file_size &&
		    file_size - at >= sizeof(uint32_t) &&
		    read_word(file + at) <= file_size - at - sizeof(uint32_t))
			return (struct record){ address, file + at,
						sizeof(uint32_t) + read_word(file + at) };
	}
	return (struct record){ 0 };
}

/* The offset of what follows BEGINNING, which is at least REST bytes; or 0. */
static size_t after(const struct record *cie, const char *beginning, size_t size, size_t rest)
{
	size_t end = sizeof(uint32_t) + size;

	return cie->size >= end + rest && !memcmp(cie->bytes + sizeof(uint32_t), beginning, size)
		       ? end
		       : 0;
}

/* Makes the pointer at OFFSET in the COPY of a record lead where the original's does. */
static bool relocate(struct assembler *out, uint64_t copy, const struct record *original,
		     size_t offset, uint8_t encoding)
{
	int32_t value = (int32_t)read_word(original->bytes + offset);
	int64_t moved = value + (int64_t)(original->address - copy);

	if ((encoding & FORMAT_MASK) != DW_EH_PE_sdata4 &&
	    (encoding & FORMAT_MASK) != DW_EH_PE_udata4)
		return false;
	if (!value || (encoding & BASE_MASK) == DW_EH_PE_absptr)
		return true;
	memcpy(out->bytes + (copy - out->base) + offset, &moved, sizeof(value));
	return (encoding & ~DW_EH_PE_indirect) == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
	       moved == (int32_t)moved;
}

uint64_t fde_copy(struct assembler *out, Elf *elf, uint64_t bias, uint64_t address, uint64_t start,
		  const struct placed_row *trampolines, size_t count)
{
	struct record fde = find_record(elf, bias, address);

	if (fde.size < HANDLERS)
		return 0;

	struct record cie = find_record(
		elf, bias, address + CIE_DISTANCE - read_word(fde.bytes + CIE_DISTANCE));
	size_t handling = after(&cie, handling_cie, sizeof(handling_cie) - 1, 7);
	size_t personality = handling + 1, handlers_encoding = personality + sizeof(uint32_t);
	size_t code_encoding =
		handling ? handlers_encoding + 1 : after(&cie, plain_cie, sizeof(plain_cie) - 1, 1);
	size_t program = HANDLERS + (handling ? sizeof(uint32_t) : 0);

	if (!code_encoding || fde.size < program || fde.bytes[DATA_SIZE] != program - HANDLERS)
		return 0;
	emit_alignment(out, RECORD_ALIGNMENT);

	uint64_t new_cie = emit_data(out, cie.bytes, cie.size);
	uint64_t new_fde = emit_data(out, fde.bytes, program);
	bool is_sound = cfa_copy_with_trampolines(out, fde.bytes + program, fde.size - program,
						  start, trampolines, count) &&
			relocate(out, new_fde, &fde, CODE_START, cie.bytes[code_encoding]) &&
			(!handling ||
			 (relocate(out, new_cie, &cie, personality, cie.bytes[handling]) &&
			  relocate(out, new_fde, &fde, HANDLERS, cie.bytes[handlers_encoding])));
	const uint32_t head[] = { assembler_here(out) - new_fde - sizeof(uint32_t),
				  new_fde + CIE_DISTANCE - new_cie };

	memcpy(out->bytes + (new_fde - out->base), head, sizeof(head));
	return is_sound ? new_fde : 0;
}
