/* Writing a gate's jumps into an allocator, and taking them out.
 *
 * Each is one write, and the code works after any number of them, so allocbpf may die between any
 * two. The kernel does not promise that a write is seen whole, so no thread is to run meanwhile. */
#pragma once

#include "user/gate/file.h"

enum patch_state {
	PATCH_ABSENT,
	PATCH_PRESENT,
	PATCH_COVERED, /* present, but a uprobe has changed its first byte */
	PATCH_FOREIGN, /* the bytes are somebody else's, or cannot be read */
};

enum patch_state patch_state(int memory, const struct patch *patch);

/* How many of the gate's patches that can be taken out are in the code. */
size_t patches_count_removable(int memory, const struct gate_header *gate);

bool patches_all_present(int memory, const struct gate_header *gate);

/* These return false, with errno, if a write fails. */
bool patches_apply(int memory, const struct gate_header *gate);
bool patches_withdraw(int memory, const struct gate_header *gate);
