/* allocbpf's access to the part of the gates' state that survives sessions and forks.
 *
 * That part lists the gates of the process, and logs every word of the process's data that we
 * have changed. A change is logged before it is made. So any allocbpf can undo the changes, in
 * the process or in a child of it, even if the one that made them was killed.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A session is one period of sampling. */
#pragma once

#include "user/remote/memory.h"

struct persistent {
	struct memory *memory;
	uint64_t state; /* the address of the struct gate_state */
	/* As in gate_header, if the edits are valid only while that file is loaded; else 0. */
	uint64_t code, inode;
};

/* The address of a member of struct persistent_state. */
#define PERSISTENT_AT(where, member) \
	((where)->state + offsetof(struct gate_state, persistent.member))

/* Lists the gate whose struct gate_facts is at the address FACTS, unless it is listed already.
 * Returns the address of its struct listed_gate; 0 on failure. */
uint64_t persistent_list_gate(const struct persistent *log, uint64_t facts);

/* Changes a word of the process's data, and logs the change first. The word must be aligned, so
 * that a thread sees it either as it was or as it is to be. */
bool persistent_edit(const struct persistent *log, uint64_t address, uint64_t word);

/* Whether there are edits to undo, and no open call through a gate is known to need them for
 * unwinding. */
bool persistent_may_undo_edits(const struct persistent *log);

/* Undoes the edits, from the last to the first. A word that somebody else has changed since is
 * left, and so is one whose file has been unloaded, as its address may hold anything by now. */
void persistent_undo_edits(const struct persistent *log, const struct process *process);
