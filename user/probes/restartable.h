/* A file's restartable sequences, as the fast paths of Google's TCMalloc are.
 *
 * If a thread is interrupted inside such a critical section, the kernel sends it to the section's
 * abort handler. A single step runs from a copy elsewhere, where it would lose that protection, and
 * whatever a probe saw there might yet be undone. So no probe may lie inside one. */
#pragma once

#include "user/binary/elf_file.h"

#include <stdint.h>

struct critical_section {
	uint64_t start, length, abort_handler;
};

struct critical_sections {
	struct critical_section *all;
	size_t count;
};

/* Free `all` afterwards. */
struct critical_sections critical_sections_read(Elf *elf);

/* Returns the critical section that holds ADDRESS, or NULL. */
const struct critical_section *critical_section_at(const struct critical_sections *sections,
						   uint64_t address);
