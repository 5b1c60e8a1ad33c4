/* A file of one segment, for the fuzzers of the gate. */
#pragma once

#include "fuzz.h"

#include <elf.h>

/* DATA is at the address AT. */
static inline int as_elf_file(const uint8_t *data, size_t size, size_t at)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr code;
	} headers = {
		{ .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		  .e_machine = EM_X86_64,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1 },
		{ .p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = at + size },
	};
	int fd = as_file((const uint8_t *)&headers, sizeof(headers));

	require(pwrite(fd, data, size, at) == (ssize_t)size);
	return fd;
}
