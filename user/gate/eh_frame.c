#include "user/gate/eh_frame.h"

#include "user/gate/fde_copy.h"

#include <dwarf.h>
#include <string.h>

#define WORD_BYTES 8

/* An .eh_frame_hdr as every linker writes it. Pairs of offsets from its start follow. */
struct table_header {
	uint8_t version, encodings[3];
	int32_t records; /* from this field */
	uint32_t count;
};

static const struct table_header usual_header = {
	.version = 1,
	.encodings = { DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
		       DW_EH_PE_datarel | DW_EH_PE_sdata4 },
};

/* With no augmentation, the addresses in an FDE are absolute. */
struct fde_header {
	uint32_t length;       /* of what follows */
	uint32_t cie_distance; /* back from this field; 0 in a CIE */
	uint64_t start, size;
};

/* How our CIE begins: with a length of 20, an id of 0, version 1 and no augmentation. */
static const char cie[] = "\24\0\0\0\0\0\0\0\1\0" CIE_FACTORS;

void eh_frame_deinit(struct eh_frame *frames)
{
	free(frames->records.bytes);
	free(frames->entries);
	free(frames->inner_trampolines);
}

static void end_record(struct assembler *out)
{
	while (out->size % WORD_BYTES)
		emit_byte(out, DW_CFA_nop);
}

void eh_frame_add(struct eh_frame *frames, const struct placed_row *rows, size_t count,
		  uint64_t end)
{
	struct assembler *out = &frames->records;
	struct placed_row last = { .address = rows->address };

	if (!out->size) {
		emit_data(out, cie, sizeof(cie) - 1);
		cfa_write_entry_row(out);
		end_record(out);
	}

	uint64_t fde = emit_data(out, NULL, sizeof(struct fde_header));

	*APPEND(frames->entries, frames->entry_count) = (struct table_entry){ rows->address, fde };
	for (size_t i = 0; i < count; i++) {
		if (!memcmp(&rows[i].row, &last.row, sizeof(last.row)))
			continue;
		cfa_write_advance(out, rows[i].address - last.address);
		cfa_write_row(out, &rows[i].row);
		last = rows[i];
	}
	end_record(out);

	const struct fde_header header = {
		.length = out->size - fde - sizeof(header.length),
		.cie_distance = fde + offsetof(struct fde_header, cie_distance),
		.start = rows->address,
		.size = end - rows->address,
	};

	memcpy(out->bytes + fde, &header, sizeof(header));
}

/* The assembler gives the start of each FDE's code as an offset from that field. */
static void add_inside_entries(struct eh_frame *frames, const struct assembler *out, uint64_t start,
			       uint64_t end)
{
	struct {
		uint32_t length, cie_distance;
		int32_t code;
	} record;

	for (uint64_t at = start; at + sizeof(record) <= end;
	     at += sizeof(record.length) + record.length) {
		memcpy(&record, out->bytes + (at - out->base), sizeof(record));
		if (record.cie_distance)
			*APPEND(frames->entries, frames->entry_count) = (struct table_entry){
				at + offsetof(__typeof__(record), code) + record.code, at
			};
	}
}

static bool find_table(Elf *elf, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == PT_GNU_EH_FRAME)
			return true;
	return false;
}

size_t eh_frame_table_bytes(Elf *elf)
{
	GElf_Phdr segment;

	return find_table(elf, &segment) ? MIN(segment.p_filesz, GIB) : 0;
}

/* Sets RECORDS to the start of the file's own. False if its table is not in the usual form. */
static bool add_file_entries(struct eh_frame *frames, Elf *elf, const GElf_Phdr *segment,
			     uint64_t table, uint64_t *records)
{
	size_t size = 0;
	const char *file = elf_rawfile(elf, &size);
	struct table_header header;
	int32_t pair[2];

	if (!file || segment->p_offset > size || size - segment->p_offset < sizeof(header))
		return false;
	memcpy(&header, file + segment->p_offset, sizeof(header));

	size_t pairs = segment->p_offset + sizeof(header);

	if (memcmp(&header, &usual_header, offsetof(struct table_header, records)) != 0 ||
	    header.count > MIN(size - pairs, segment->p_filesz) / sizeof(pair))
		return false;
	for (size_t i = 0; i < header.count; i++) {
		memcpy(pair, file + pairs + i * sizeof(pair), sizeof(pair));
		*APPEND(frames->entries, frames->entry_count) =
			(struct table_entry){ table + pair[0], table + pair[1] };
	}
	*records = table + offsetof(struct table_header, records) + header.records;
	return true;
}

DEFINE_ORDER(by_code, struct table_entry, it->code)

/* The entries are in order. An FDE that cannot be copied stays as it is. */
static void amend_for_trampolines(struct eh_frame *frames, struct assembler *out, Elf *elf,
				  uint64_t bias)
{
	const struct placed_row *trampolines = frames->inner_trampolines;

	for (size_t i = 0, next = 0; i < frames->entry_count; i++) {
		struct table_entry *entry = &frames->entries[i];
		uint64_t end = i + 1 < frames->entry_count ? entry[1].code : UINT64_MAX;
		size_t first = next;

		while (next < frames->inner_trampoline_count && trampolines[next].address < end)
			next++;
		if (next > first && trampolines[first].address >= entry->code)
			entry->fde = fde_copy(out, elf, bias, entry->fde, entry->code,
					      trampolines + first, next - first)
					     ?: entry->fde;
	}
}

static int32_t offset_of(uint64_t address, uint64_t from, bool *fits)
{
	int64_t offset = (int64_t)(address - from);

	*fits &= offset == (int32_t)offset;
	return (int32_t)offset;
}

/* Returns its address; 0 if something is out of its reach. */
static uint64_t write_table(struct eh_frame *frames, struct assembler *out, uint64_t records)
{
	uint64_t table = emit_alignment(out, WORD_BYTES);
	struct table_header header = usual_header;
	bool fits = true;

	header.records = offset_of(records, table + offsetof(struct table_header, records), &fits);
	header.count = frames->entry_count;
	emit_data(out, &header, sizeof(header));
	for (size_t i = 0; i < frames->entry_count; i++) {
		const int32_t pair[] = { offset_of(frames->entries[i].code, table, &fits),
					 offset_of(frames->entries[i].fde, table, &fits) };

		emit_data(out, pair, sizeof(pair));
	}
	return fits ? table : 0;
}

void eh_frame_write(struct eh_frame *frames, struct assembler *out, uint64_t inside,
		    uint64_t inside_end, Elf *elf, uint64_t bias, struct gate_facts *facts)
{
	uint64_t records = emit_alignment(out, WORD_BYTES);
	GElf_Phdr segment;

	emit_data(out, frames->records.bytes, frames->records.size);
	emit_data(out, NULL, sizeof(uint32_t)); /* a record of no length is the last */
	for (size_t i = 0; i < frames->entry_count; i++)
		frames->entries[i].fde += records;
	add_inside_entries(frames, out, inside, inside_end);
	if (find_table(elf, &segment)) {
		facts->original_table = bias + segment.p_vaddr;
		if (!add_file_entries(frames, elf, &segment, facts->original_table, &records))
			return;
	}
	SORT(frames->entries, frames->entry_count, by_code);
	amend_for_trampolines(frames, out, elf, bias);
	facts->table = write_table(frames, out, records);
	facts->table_size = assembler_here(out) - facts->table;
}
