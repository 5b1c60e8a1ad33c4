/* Putting a file's bytes back in one process, wherever our changes to them are found. */
#pragma once

#include "user/guard/families.h"

#define ALL_ADDRESSES ((struct span){ 0, UINT64_MAX })

struct mending {
	const struct family *family;
	struct process process;
	int memory, pagemap;
	uint64_t deadline;  /* at which a search gives up */
	uint64_t allowance; /* how many more bytes it may read */
	/* The family's files, a bit for each, whose changes have been undone in some copy. */
	uint32_t copied;
	uint32_t files; /* those whose signatures apply to this process */
};

/* False if the process has gone. Once it has exited or exec'd, nothing more is read or written. */
bool mending_begin(struct mending *mending, struct family *family, pid_t pid, uint64_t time_limit);
void mending_end(struct mending *mending);

/* Notes which of the family's files its target maps now, as it may later move their code away. */
void mending_note_files(struct family *family);

enum changes { BREAKPOINTS = 1 << 0, JUMPS = 1 << 1, ALL_CHANGES = BREAKPOINTS | JUMPS };

/* Undoes changes in the mappings of the changed files themselves. Returns a bit for each of the
 * family's files that has the place of one in SPAN, whether or not it was still there. */
uint32_t mend_originals(struct mending *mending, struct span span, enum changes changes);

/* The same, for a breakpoint that a thread has just run into. */
bool mend_trap_in_original(struct mending *mending, uint64_t address);

/* The same, but leaves a breakpoint alone where some tool has a uprobe for all processes. */
void mend_inherited_breakpoints(struct mending *mending);

enum search { IN_CODE, IN_ANY_MEMORY };

/* Searches the memory in SPAN that the process has written to. */
void mend_copies(struct mending *mending, struct span span, enum search where);

/* Searches the private memory that is not executable, from the smallest mapping up. */
void mend_copies_in_data(struct mending *mending);

/* Searches a part of a file that THREAD has open, if it is the process's own and only memory. */
void mend_open_file(struct mending *mending, pid_t thread, int descriptor, struct span part);
