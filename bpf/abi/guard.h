/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the guard's process shares with its BPF programs. user/guard/guard.h says what the guard
 * is for.
 *
 * The programs keep a map of the processes whose code has our changes. When a thread of one is
 * about to run or change such code, they post a request in a fixed array, and hold the thread
 * until the guard frees it, or LONGEST_HOLD has passed.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A process tree is a target together with its untraced descendants. */
#pragma once

#include <linux/types.h>

#define MAX_PATCHED_PROCESSES 8192
#define MAX_PROBED_SPANS 4

/* Under --all, the key of the entry that stands for all processes without one of their own. */
#define ALL_PROCESSES 0

enum patched_state {
	PATCHED_TARGET,	  /* a process that is traced */
	PATCHED_CHILD,	  /* untraced, and it has inherited our changes to its parent's code */
	PATCHED_SHARER,	  /* untraced, and it runs in its parent's memory, as after vfork */
	PATCHED_CLEANING, /* the changes are out, but a fork that is under way may have them */
	PATCHED_CLEAN,	  /* only copies that it made or inherited earlier can still have them */
};

/* The time that holds may take is limited. Each kind has a budget of its own, so that no number of
 * holds that find nothing can keep a thread from one that is needed. */
enum hold_budget {
	/* For calls that matter only if the memory holds a copy of probed code. Every call with
	 * which a JIT compiler makes code executable is one. */
	BUDGET_OF_GUESSES,
	BUDGET_OF_PROBES, /* calls that are known to touch probed code */
	BUDGET_OF_TRAPS,  /* for threads that have hit a breakpoint or faulted */
	HOLD_BUDGETS,
	NO_HOLD = HOLD_BUDGETS,
};

/* A process whose memory may hold our breakpoints or jumps. */
struct patched_process {
	/* When the entry was made, in monotonic nanoseconds. The guard sets it ahead to put off a
	 * retry. */
	__u64 born;
	/* A time for each budget, in monotonic nanoseconds. Each hold adds a multiple of its
	 * length, and holds are skipped while the time is too far in the future. */
	__u64 busy_until[HOLD_BUDGETS];
	__u32 tree;  /* the number of the target that it is, or descends from */
	__u16 state; /* an enum patched_state */
	/* Whether its children get entries too, and whether its code jumps to a gate. */
	__u8 follows_forks, is_gated;
	struct {
		__u64 start, end;
	} probed[MAX_PROBED_SPANS]; /* the address ranges that have our changes */
};

enum hold_reason {
	HOLD_TO_EXECUTE,    /* memory is about to become executable */
	HOLD_TO_WRITE,	    /* probed code is about to become writable */
	HOLD_TO_MOVE,	    /* memory is about to move to another address */
	HOLD_TO_MAP_FILE,   /* a file is about to be mapped as code, or sealed */
	HOLD_TO_MAP_MEMORY, /* new memory is about to be mapped as mutable code */
	HOLD_TO_DISCARD,    /* the private pages of probed code are about to be dropped */
	/* A debugger reads or writes a word of probed code. The debugger is not held. */
	HOLD_FOR_DEBUGGER,
	HOLD_BEFORE_TRAP, /* the kernel is about to look up a breakpoint that is no uprobe's */
	HOLD_AT_TRAP,	  /* such a breakpoint has raised SIGTRAP, or a jump SIGSEGV */
	/* The guard has found that the trap is ours, and has the thread under ptrace. */
	HOLD_AFTER_TRAP,
};

/* The ticket of a request is TICKET_FREE, TICKET_FILLING while BPF writes the request, or else an
 * even number. The guard takes the request by setting the TICKET_TAKEN bit. */
enum { TICKET_FREE, TICKET_FILLING, TICKET_TAKEN = 1 };

/* The code around a trap is read in aligned pieces, so that none crosses the end of a page. */
#define TRAP_PIECE_BYTES 32
#define TRAP_PIECES 3

/* A thread that waits for the guard. The guard lets it go by freeing the ticket. */
struct hold_request {
	__u64 ticket;
	/* The bytes concerned: addresses, or offsets if the request is about a file. */
	__u64 start, length;
	__u64 destination;  /* of a move */
	__u32 reason, tree; /* an enum hold_reason, and the process tree's number */
	__u32 pid, thread;
	__u32 descriptor; /* of the file, for HOLD_TO_MAP_FILE */
	__u32 cpu;	  /* the CPU on which a trap happened */
	__u8 is_followed; /* allocbpf has started the process, and follows it with ptrace */
	__u8 is_fault;	  /* the signal is SIGSEGV, and the start is where the thread has landed */
	__u8 makes_mutable_code; /* the call makes mutable code: see user/guard/mutable_code.h */
	_Alignas(8) __u8 code[TRAP_PIECES * TRAP_PIECE_BYTES]; /* the code around a trap */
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
	/* The CPUs to which the guard's repairing threads are bound. */
	__u32 repairer_cpus[MAX_REPAIRERS];
	/* How many of those CPUs have no held thread spinning on them. */
	__s32 free_repairer_cpus;
	__u64 forks;	     /* increases with each new patched process */
	__u64 lost_children; /* how many children did not fit in the map */
	/* The trap_key() of each trap that the guard has found not to be ours. */
	__u64 foreign_traps[FOREIGN_TRAPS];
	struct probed_part probed_parts[1 << PROBED_PART_BITS];
	struct hold_request requests[MAX_HOLD_REQUESTS];
};

/* The longest time that a thread waits for the guard, in nanoseconds. */
#define LONGEST_HOLD 1000000000ULL

/* Returns the index, in a request's `code`, of the breakpoint that is at ADDRESS. */
static inline __u64 trap_position(__u64 address)
{
	return TRAP_PIECE_BYTES + address % TRAP_PIECE_BYTES;
}

/* Tells one trap from another by its address, and by the piece of code that it is in. */
static inline __u64 trap_key(__u64 address, const __u64 piece[TRAP_PIECE_BYTES / 8])
{
	return address + piece[0] * 3 + piece[1] * 5 + piece[2] * 7 + piece[3] * 11;
}
