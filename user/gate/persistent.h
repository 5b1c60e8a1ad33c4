/* The part of a gate's state that outlasts sessions and forks, from outside.
 *
 * It lists the gates of the process, and the words of the process's data that we have changed. So
 * any allocbpf can change those back, in the process and in its children. */
#pragma once

#include "user/process/process.h"
#include "user/remote/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct persistent {
	struct memory *memory;
	uint64_t state; /* the address of the struct gate_state */
	uint64_t code,
		inode; /* for edits to a file that may be unloaded, as in its gate's header */
};

/* The address of a member of struct persistent_state. */
#define PERSISTENT_AT(where, member) \
	((where)->state + offsetof(struct gate_state, persistent.member))

/* Adds the gate whose facts are at this address, unless it is there. Returns the address of its
 * struct listed_gate; or 0. */
uint64_t persistent_list_gate(const struct persistent *persistent, uint64_t facts);

/* Notes the change first, so allocbpf may die at any point. The word must be aligned, so that a
 * thread sees it either as it was or as it is to be. */
bool persistent_edit(const struct persistent *persistent, uint64_t address, uint64_t word);

/* Whether there are edits, and no frame of a gate's is known to need them. */
bool persistent_may_undo_edits(const struct persistent *persistent);

/* The last first. A word that somebody else has changed since is left, and so is one whose file
 * has been unloaded, as its address may hold anything by now. */
void persistent_undo_edits(const struct persistent *persistent, const struct process *process);
