/* The memory that a gate keeps in its process. Both the gate's code and allocbpf include this.
 *
 * All of the state but its `persistent` part may turn to zeros at any time: a forked child gets
 * it so, and allocbpf wipes it to begin afresh. With zeros, every call passes straight through.
 * Gates of one version share the state, so nothing here may change without the version changing
 * too.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include "user/arch/gate_abi.h"

#define MAX_GATES 64

/* The sampled blocks are in a series of hash tables, called levels, each eight times as large as
 * the one before. A block goes to the first level that has room in its bucket, so the memory
 * touched grows with the number of blocks. */
#define LEVEL_COUNT 5
#define LEVEL_BUCKETS(level) ((uint64_t)64 << 3 * (level))
#define BUCKETS_BELOW(level) ((LEVEL_BUCKETS(level) - LEVEL_BUCKETS(0)) / 7)

struct bucket {
	_Alignas(CACHE_LINE_BYTES) uint64_t blocks[CACHE_LINE_BYTES / sizeof(uint64_t)];
};

/* What a gate knows of itself. This struct is stored within the gate's code. */
struct gate_facts {
	uint64_t state;		 /* the address of the struct gate_state */
	uint64_t start, end;	 /* of the gate's mapping */
	uint64_t allocator;	 /* an address in the code that it was made for */
	uint64_t original_table; /* that file's .eh_frame_hdr; or 0 */
	/* Our replacement for that .eh_frame_hdr; 0 if it could not be made. */
	uint64_t table;
	uint64_t table_size;
	uint64_t trampolines, trampoline_count; /* an array of their addresses */
};

_Static_assert(sizeof(struct gate_facts) == 72, "enter.S leaves room for it");

/* A word of the process's data that allocbpf has changed; see unwinders.h. */
struct edit {
	uint64_t address, original, changed;
	/* As in gate_header, if the word is valid only while that file is loaded; else 0. */
	uint64_t code, inode;
};

/* Each gate needs up to 8 edits, for the program headers of its allocator's file. The process as a
 * whole needs up to 5 more. */
#define MAX_EDITS (8 * MAX_GATES + 5)

/* The part of the state that a fork does not wipe. A child that is forked during a call through the
 * gate has the gate's frame on its stack too, and so needs this. */
struct persistent_state {
	/* How many of the gate's calls to an allocator are open, including any that a longjmp has
	 * left. */
	uint64_t frames;
	uint64_t find_object; /* the dynamic linker's own _dl_find_object */
	uint64_t gate_count;
	struct listed_gate {
		uint64_t facts;	   /* the address of the gate's struct gate_facts */
		uint64_t is_known; /* the process's unwinders can get through the gate */
	} gates[MAX_GATES];
	uint64_t edit_count;
	struct edit edits[MAX_EDITS];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a fork wipes whole pages */
struct gate_state {
	uint64_t session; /* random; 0 while nobody samples */
	uint64_t mean;	  /* the average number of bytes between samples */
	uint64_t levels;  /* a bit for each level of `buckets` that has been used */
	/* Padding to the end of the cache line. The fields above are mostly read, and those below
	 * are written. */
	uint64_t rest_of_line[5];
	uint64_t draws; /* counts the random numbers drawn, and seeds the next */
	uint64_t rest_of_second_line[7];
	struct slot slots[SLOT_COUNT];
	uint8_t filter[FILTER_BYTES];
	struct bucket buckets[BUCKETS_BELOW(LEVEL_COUNT)];
	_Alignas(LARGEST_PAGE_BYTES) struct persistent_state persistent;
};

/* On the stack of a thread that finishes a wait in the gate, below its red zone. */
struct wait_frame {
	uint64_t time[2], data[3]; /* what the arguments of the gate's call point to */
	uint64_t call_when_ready;  /* if the gate's call is a poll, the thread's own; or 0 */
	uint64_t arguments[6];	   /* of the thread's own call */
	uint64_t return_address;   /* just after the thread's own system call */
};

/* The gate's C code begins with this struct, which has the offsets in bytes of its parts. */
struct inside_offsets {
	/* The start of the slow path, which takes the call as it was made, and its gated_entry. */
	uint32_t enter;
	uint32_t probe; /* the instruction that gets the uprobe */
	/* Just after the system call with which a thread finishes a wait. The code here expects a
	 * wait_frame on the stack. */
	uint32_t after_wait;
	uint32_t find_object; /* stands in for _dl_find_object */
	uint32_t facts;
	uint32_t eh_frame; /* the call frame information, which comes last */
};
