#include "user/binary/debug_sections.h"

#include "user/base/memory.h"

#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static const char *const names[DEBUG_SECTION_COUNT] = {
	".debug_info",	      ".debug_abbrev", ".debug_line",	  ".debug_line_str", ".debug_str",
	".debug_str_offsets", ".debug_addr",   ".debug_rnglists", ".debug_ranges",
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

bool debug_sections_inflate(Elf *elf, struct debug_sections *sections)
{
	for (size_t i = 0; elf && i < ARRAY_SIZE(names); i++) {
		Elf_Scn *section = elf_file_section(elf, names[i]);
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED &&
		    elf_compress(section, 0, 0) < 0 &&
		    !inflate_zstd(section, &header, &sections->bytes[i]))
			return false;
	}
	return true;
}

void debug_sections_deinit(struct debug_sections *sections)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections->bytes); i++)
		free(sections->bytes[i]);
}
