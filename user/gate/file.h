/* The file that a gate is mapped from, and how it is built.
 *
 * It has four parts: a header that lists the patches to the allocator, so that they can be taken
 * out again; the C code of inside/; the generated paths for each of the allocator's functions;
 * and call frame information for all of that. A file is built for one address, and never changes
 * once it is mapped. The same inputs always give the same bytes, which is how a gate that can be
 * used again is recognised.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include "user/gate/detour_plan.h"

#define GATE_NAME "allocbpf-gate"
#define MAX_PATCHES 2048

/* A patch is one change to an allocator's code: a jump or a trampoline. The layouts of this struct
 * and the next never change, so that any version of allocbpf can take out the gate of any other. */
struct patch {
	uint64_t address;
	/* The same as `address`, except for a trampoline: then it is the address of the jump that
	 * leads there. */
	uint64_t site;
	uint8_t length;
	uint8_t original[7], changed[7];
	uint8_t unused;
};

struct gate_header {
	char name[16];
	uint64_t version;      /* gates of the same version can share their state */
	uint64_t fingerprint;  /* of the whole file */
	uint64_t state;	       /* the address of the struct gate_state */
	uint64_t code, inode;  /* an address in the allocator, and the file that was mapped there */
	uint32_t probe_offset; /* where in this file the uprobe goes */
	/* The patches follow this header, in the order in which they are written. */
	uint32_t patch_count;
};

/* The addresses in the process that a gate is built for. */
struct placement {
	uint64_t address, state; /* of the gate, and of the struct gate_state */
	uint64_t bias, inode;	 /* the load bias and inode of the allocator's file */
};

struct gate_file {
	/* The start of the file's bytes, which the caller frees. NULL if the gate's address is too
	 * far from the allocator. */
	struct gate_header *header;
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

/* Addresses in the C code of a gate. gate_inside() finds them for a gate of our own version that is
 * mapped at START. */
struct gate_inside {
	uint64_t facts, after_wait, find_object; /* as in struct inside_offsets */
};

struct gate_inside gate_inside(const struct gate_header *header, uint64_t start);

struct gate_file gate_file_build(Elf *elf, const struct detours *detours,
				 const struct placement *placement);
