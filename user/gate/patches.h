/* Writing the jumps to a gate into an allocator's code, and taking them out again.
 *
 * The gate is the code that --fast maps into a target to sample its allocations. Each patch is one
 * write, and the code works after any number of them, so allocbpf may die between any two. The
 * kernel does not promise that a write to code is seen whole, so no thread may run while patches
 * are written or removed. */
#pragma once

#include "user/gate/file.h"
#include "user/remote/memory.h"

/* A patch is at an instruction near the start of an allocator's function, or it is a trampoline in
 * the padding nearby, for a jump that is too short to reach the gate. */
enum patch_kind { PATCHES_AT_SITES, PATCHES_IN_PADDING };

bool patch_is_in_code(struct memory *memory, const struct patch *patch, enum patch_kind kind);
bool patches_all_present(struct memory *memory, const struct gate_header *gate);

enum patch_state {
	PATCH_ABSENT,
	PATCH_PRESENT,
	PATCH_COVERED, /* present, but a uprobe or a debugger has changed its first byte */
};

size_t patches_count(struct memory *memory, const struct gate_header *gate, enum patch_state state);

/* The signed distance, in bytes, from the start of PATCH to the place in the gate where it leads,
 * through its trampoline if it has one. */
int64_t patch_reach(const struct gate_header *gate, const struct patch *patch);

/* These return false, with errno, if a write fails. */
bool patches_apply(struct memory *memory, const struct gate_header *gate);
bool patches_remove(struct memory *memory, const struct gate_header *gate, enum patch_kind kind);
