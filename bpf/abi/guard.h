/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the guard's process shares with its BPF programs. user/guard/guard.h says what the guard
 * is for.
 *
 * The programs keep a map of the processes whose code has our changes. When a thread of one is
 * about to run or change such code, they post a request in a fixed array, and hold the thread
 * until the guard frees it, or LONGEST_HOLD has passed. */
#pragma once

#include <linux/types.h>

#define MAX_PATCHED_PROCESSES 8192
#define MAX_PROBED_SPANS 4

/* Under --all, the key of the entry that stands for all processes without one of their own. */
#define ALL_PROCESSES 0

enum patched_state {
	PATCHED_TARGET,
	PATCHED_CHILD,	  /* untraced, and it has inherited our changes to its parent's code */
	PATCHED_SHARER,	  /* untraced, and it runs in its parent's memory, as after vfork */
	PATCHED_CLEANING, /* the changes are out, but a fork that is under way may have them */
	PATCHED_CLEAN,	  /* only copies that it made or inherited earlier can still have them */
};

/* The time that holds may take is limited. Each kind has a budget of its own, so that no number of
 * holds that find nothing can keep a thread from one that is needed. */
enum hold_budget {
	BUDGET_OF_GUESSES, /* calls that would matter if the memory had a copy, as all of a JIT's */
	BUDGET_OF_PROBES,  /* calls that are known to touch probed code */
	BUDGET_OF_TRAPS,
	HOLD_BUDGETS,
	NO_HOLD = HOLD_BUDGETS,
};

/* A process whose memory may hold our breakpoints or jumps. */
struct patched_process {
	__u64 born;
	__u64 busy_until[HOLD_BUDGETS]; /* each hold moves one on, which limits their share of time
					 */
	__u32 tree;			/* the number of the target that it is, or descends from */
	__u16 state;
	__u8 follows_forks, is_gated;
	struct {
		__u64 start, end;
	} probed[MAX_PROBED_SPANS];
};

enum hold_reason {
	HOLD_TO_EXECUTE,    /* memory is about to become executable */
	HOLD_TO_WRITE,	    /* probed code is about to become writable */
	HOLD_TO_MOVE,	    /* memory is about to move to another address */
	HOLD_TO_MAP_FILE,   /* a file is about to be mapped as code, or sealed */
	HOLD_TO_MAP_MEMORY, /* new memory is about to be mapped as mutable code */
	HOLD_TO_DISCARD,    /* the private pages of probed code are about to be dropped */
	HOLD_FOR_DEBUGGER,  /* one reads or writes a word of probed code; it does not wait */
	HOLD_BEFORE_TRAP,   /* the kernel is about to look up a breakpoint that is no uprobe's */
	HOLD_AT_TRAP,	    /* such a breakpoint has raised SIGTRAP, or a jump SIGSEGV */
	HOLD_AFTER_TRAP,    /* the guard has found it to be ours, and the thread cannot run on */
};

/* A request's ticket is one of these, or else an even number that the guard makes odd to take it.
 */
enum { TICKET_FREE, TICKET_FILLING, TICKET_TAKEN = 1 };

/* The code around a trap is read in aligned pieces, so that none crosses the end of a page. */
#define TRAP_PIECE_BYTES 32
#define TRAP_PIECES 3

/* A thread that waits for the guard. The guard lets it go by freeing the ticket. */
struct hold_request {
	__u64 ticket;
	__u64 start, length; /* in memory, or in the file */
	__u64 destination;   /* of a move */
	__u32 reason, tree;
	__u32 pid, thread;
	__u32 descriptor;
	__u32 cpu;	  /* of a trap */
	__u8 is_followed; /* allocbpf has started the process, and follows it with ptrace */
	__u8 is_fault;	  /* the signal is SIGSEGV, and the start is where the thread has landed */
	__u8 makes_mutable_code; /* the call makes mutable code: see user/guard/mutable_code.h */
	_Alignas(8) __u8 code[TRAP_PIECES * TRAP_PIECE_BYTES];
};

/* Where a file has probes, for the processes in which its address is not known. A file is known by
 * its size, because overlayfs shows BPF another inode than it shows us. Files that fall into one
 * slot share it: it then has ANY_SIZE, and covers the offsets of them all. */
struct probed_part {
	__u64 size;
	__u64 start, end;
};

#define ANY_SIZE (~0ULL)
#define PROBED_PART_BITS 8

static inline __u64 probed_part_slot(__u64 size)
{
	return size * 0x9e3779b97f4a7c15ULL >> (64 - PROBED_PART_BITS);
}

#define MAX_HOLD_REQUESTS 256
#define FOREIGN_TRAPS 256
#define MAX_REPAIRERS 2

struct guard_state {
	__u32 owner, self; /* the pids of allocbpf and of the guard */
	__u32 is_remapped; /* some patched process has put another mapping in the place of probed
			      code */
	__u32 working;	   /* how many of the guard's threads are dealing with a request */
	__u32 repairer_cpus[MAX_REPAIRERS]; /* that those threads are bound to */
	__s32 free_repairer_cpus;	    /* on which no held thread is spinning */
	__u64 forks;			    /* moves on with each new patched process */
	__u64 lost_children;		    /* that there was no room for */
	__u64 foreign_traps[FOREIGN_TRAPS]; /* the keys of traps that the guard found not to be ours
					     */
	struct probed_part probed_parts[1 << PROBED_PART_BITS];
	struct hold_request requests[MAX_HOLD_REQUESTS];
};

/* No thread waits longer for the guard, in nanoseconds. */
#define LONGEST_HOLD 1000000000ULL

/* Where in a request's code the breakpoint is. */
static inline __u64 trap_position(__u64 address)
{
	return TRAP_PIECE_BYTES + address % TRAP_PIECE_BYTES;
}

/* Tells one trap from another by its address, and by the piece of code that it is in. */
static inline __u64 trap_key(__u64 address, const __u64 piece[TRAP_PIECE_BYTES / 8])
{
	return address + piece[0] * 3 + piece[1] * 5 + piece[2] * 7 + piece[3] * 11;
}
