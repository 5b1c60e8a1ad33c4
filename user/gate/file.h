/* The file that a gate is mapped from, and how it is built.
 *
 * It has four parts: a header that lists the patches to the allocator, so that they can be taken
 * out again; the C code of inside/; the generated paths for each of the allocator's functions;
 * and call frame information for all of that. A file is built for one address, and never changes
 * once it is mapped. The same inputs always give the same bytes, which is how a gate that can be
 * used again is recognised. */
#pragma once

#include "user/gate/detour_plan.h"

#define GATE_NAME "allocbpf-gate"
#define MAX_PATCHES 2048

/* The layouts of these two structs never change, so that any allocbpf can take out the gate of
 * any other. */
struct patch {
	uint64_t address;
	uint64_t site; /* its own address; for a trampoline, that of the jump that leads to it */
	uint8_t length;
	uint8_t original[7], changed[7];
	uint8_t unused;
};

struct gate_header {
	char name[16];
	uint64_t version;     /* gates that agree in it can share their state */
	uint64_t fingerprint; /* of the whole file */
	uint64_t state;
	uint64_t code, inode; /* an address in the allocator, and the file that was mapped there */
	uint32_t probe_offset;
	uint32_t patch_count; /* they follow, in the order of writing */
};

struct placement {
	uint64_t address, state;
	uint64_t bias, inode; /* of the allocator */
};

struct gate_file {
	struct gate_header *header; /* the first bytes, to be freed; NULL if out of reach */
	size_t size;
};

static inline struct patch *patches_of(const struct gate_header *header)
{
	return (struct patch *)(header + 1);
}

static inline bool patch_is_trampoline(const struct patch *patch)
{
	return patch->site != patch->address;
}

uint64_t gate_version(void);

/* Addresses in the inside code of a gate of our own version, which is mapped at START. */
struct gate_inside {
	uint64_t facts, after_wait, find_object; /* as in struct inside_offsets */
};

struct gate_inside gate_inside(const struct gate_header *header, uint64_t start);

struct gate_file gate_file_build(Elf *elf, const struct detours *detours,
				 const struct placement *placement);
