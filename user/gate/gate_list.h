/* The gates that are mapped in a process, whichever allocbpf put them there.
 *
 * A gate is never unmapped, as a thread may be in it at any time, so a process can have many,
 * and of other versions than ours. They are found by the name of their mapping. The target can
 * change what their headers say, so each header is checked as it is read.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A patch is one change that makes an allocator's code jump to a gate. */
#pragma once

#include "user/gate/inside/layout.h"
#include "user/gate/patches.h"
#include "user/process/maps.h"
#include "user/remote/memory.h"

struct gate {
	struct span span;
	uint64_t inode; /* of its own file */
	struct gate_header *header;
	bool has_allocator; /* the file that it was made for is still mapped where it was */
};

struct gate_list {
	struct gate gates[MAX_GATES];
	size_t count;
};

/* Whether the process has any gate mapped. This does not open its memory. */
bool process_has_gate(const struct process *process);

/* The caller frees the list with gate_list_clear(), or declares it SCOPED_GATES. */
struct gate_list gate_list_read(const struct process *process, struct memory *memory);
void gate_list_clear(struct gate_list *list);

#define SCOPED_GATES __attribute__((cleanup(gate_list_clear)))

/* The gate whose code is at ADDRESS; or NULL. */
const struct gate *gate_list_find(const struct gate_list *list, uint64_t address);

/* Any gate that this version of allocbpf has built; or NULL. */
const struct gate *gate_list_own_gate(const struct gate_list *list);

/* Returns the address of the struct gate_state that a new gate is to share; 0 if there is none
 * yet. */
uint64_t gate_list_state(const struct gate_list *list);

/* Returns how many patches of this KIND are in the code. *ADDRESSES must start as NULL, and gets an
 * array of their addresses. */
size_t gate_list_find_patches(const struct gate_list *list, struct memory *memory,
			      enum patch_kind kind, uint64_t **addresses);

/* Whether some allocator's code jumps to one of the gates. */
bool gate_list_has_jumps(const struct gate_list *list, struct memory *memory);

/* Whether the code at ADDRESS is as in FILE, apart from gates' patches. Unless SITE is 0, only
 * the patches that belong to the jump at SITE are allowed. */
bool gate_list_explains(const struct gate_list *list, struct memory *memory, uint64_t address,
			const uint8_t *file, size_t size, uint64_t site);

/* Reads the header at ADDRESS, which the caller frees. Returns NULL if there is no valid header
 * there. */
struct gate_header *gate_header_read(struct memory *memory, uint64_t address);
