#include "user/binary/debug_sections.h"

#include "user/base/memory.h"

#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static const char *const names[] = {
	".debug_info",
	".debug_abbrev",
	".debug_line",
	".debug_line_str",
	".debug_str",
	".debug_str_offsets",
	".debug_addr",
	".debug_rnglists",
	".debug_ranges",
	".debug_info.dwo",
	".debug_abbrev.dwo",
	".debug_str.dwo",
	".debug_str_offsets.dwo",
	".debug_rnglists.dwo",
	".debug_cu_index",
};

/* libelf does this itself from 0.189, if it is built to. */
static bool inflate_zstd(Elf_Scn *section, GElf_Shdr *header, void **bytes)
{
	Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
	GElf_Chdr packing;

	if (!data || !raw || !gelf_getchdr(section, &packing) ||
	    packing.ch_type != ELFCOMPRESS_ZSTD)
		return false;
	*bytes = malloc(packing.ch_size);
	if (!*bytes ||
	    ZSTD_decompress(*bytes, packing.ch_size, (char *)raw->d_buf + sizeof(packing),
			    raw->d_size - sizeof(packing)) != packing.ch_size)
		return false;
	data->d_buf = *bytes;
	data->d_size = packing.ch_size;
	data->d_type = ELF_T_BYTE;
	*raw = *data;
	header->sh_size = packing.ch_size;
	header->sh_flags &= ~SHF_COMPRESSED;
	return gelf_update_shdr(section, header);
}

static bool inflate(Elf_Scn *section, struct debug_sections *sections)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
	    elf_compress(section, 0, 0) >= 0)
		return true;

	void **bytes = APPEND(sections->bytes, sections->count);

	*bytes = NULL;
	return inflate_zstd(section, &header, bytes);
}

bool debug_sections_inflate(Elf *elf, struct debug_sections *sections)
{
	for (size_t i = 0; elf && i < ARRAY_SIZE(names); i++)
		for (Elf_Scn *section = NULL;
		     (section = elf_file_next_section(elf, section, names[i]));)
			if (!inflate(section, sections))
				return false;
	return true;
}

void debug_sections_deinit(struct debug_sections *sections)
{
	for (size_t i = 0; i < sections->count; i++)
		free(sections->bytes[i]);
	free(sections->bytes);
}

struct cursor debug_section_contents(Elf_Scn *section)
{
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? (struct cursor){ data->d_buf, data->d_size, false }
				   : (struct cursor){ 0 };
}

struct cursor debug_section_bytes(Elf *elf, const char *name)
{
	SCOPED char *old_name = xasprintf(".z%s", name + 1);
	Elf_Scn *section = elf_file_section(elf, name);

	/* This older kind of compression fails harmlessly where it has been undone already. */
	if (!section && (section = elf_file_section(elf, old_name)))
		elf_compress_gnu(section, 0, 0);
	return debug_section_contents(section);
}
