/* The allocators that we know, and where a file's own are to be probed. */
#pragma once

#include "bpf/abi/state.h"
#include "user/binary/elf_file.h"

/* ELF addresses. */
struct span {
	uint64_t start, end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

struct probe_site {
	uint64_t file_offset;
	union entry_shape shape;
};

struct allocator_probes {
	const char *name; /* NULL if the file has no allocator */
	struct probe_site *sites;
	size_t site_count;
	struct span code; /* from its first entry to its last */
};

void allocator_probes_find(Elf *elf, struct allocator_probes *probes);
void allocator_probes_deinit(struct allocator_probes *probes);
