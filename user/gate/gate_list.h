/* The gates that a process has, whoever put them there. A gate is never unmapped, as a thread may
 * be in it at any time. What they say of themselves is the target's to change, so is checked. */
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

/* Whether there is any to be found. Needs no access to its memory. */
bool process_has_gate(const struct process *process);

/* The list is to be cleared, by this or by declaring it SCOPED_GATES. */
struct gate_list gate_list_read(const struct process *process, struct memory *memory);
void gate_list_clear(struct gate_list *list);

#define SCOPED_GATES __attribute__((cleanup(gate_list_clear)))

/* The gate whose code is at ADDRESS; or NULL. */
const struct gate *gate_list_find(const struct gate_list *list, uint64_t address);

/* Any that this version of allocbpf has built; or NULL. */
const struct gate *gate_list_own_gate(const struct gate_list *list);

/* The state that a new gate is to share; or 0. */
uint64_t gate_list_state(const struct gate_list *list);

/* Returns how many patches of a kind are in the code. ADDRESSES, which starts as NULL, gets theirs.
 */
size_t gate_list_find_patches(const struct gate_list *list, struct memory *memory,
			      enum patch_kind kind, uint64_t **addresses);

/* Whether the code at ADDRESS is as in FILE, but for what gates have written on behalf of the jump
 * at SITE. A SITE of 0 allows any. */
bool gate_list_explains(const struct gate_list *list, struct memory *memory, uint64_t address,
			const uint8_t *file, size_t size, uint64_t site);

/* To be freed; NULL if there is no sound header at ADDRESS. */
struct gate_header *gate_header_read(struct memory *memory, uint64_t address);
