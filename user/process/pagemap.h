/* Reading /proc/PID/pagemap, which has one word for each page of a process's address space.
 *
 * The word says whether the page is in memory, and what backs it. Reading it does not touch the
 * page, so this is how to avoid reading pages that the process has never used, which would map
 * them. */
#pragma once

#include "bpf/abi/records.h"
#include "user/base/memory.h"

#define PAGEMAP_PRESENT ((uint64_t)1 << 63)
#define PAGEMAP_SWAPPED ((uint64_t)1 << 62)
#define PAGEMAP_BACKED ((uint64_t)1 << 61) /* by a file, or by shared memory */
#define PAGEMAP_GUARD ((uint64_t)1 << 58)
#define PAGEMAP_EXCLUSIVE ((uint64_t)1 << 56)
#define PAGEMAP_FRAME (((uint64_t)1 << 55) - 1)

/* Reads the words of COUNT pages from ADDRESS on. PAGEMAP may be NULL, and then this fails. */
static inline bool pagemap_read(FILE *pagemap, uint64_t address, uint64_t *words, size_t count)
{
	size_t size = count * sizeof(*words), offset = address / page_bytes() * sizeof(*words);

	return pagemap && pread(fileno(pagemap), words, size, (off_t)offset) == (ssize_t)size;
}
