/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The settings of the BPF programs, and the state that they keep in maps for each traced
 * process, thread and open call.
 *
 * User space fixes the settings before it loads the programs. It maps the table of processes
 * into its own memory, to switch tracing on and off and to read the counters without a system
 * call. */
#pragma once

#include "bpf/abi/records.h"
#include "bpf/abi/runtimes.h"
#include "bpf/abi/samples.h"
#include "bpf/abi/sites.h"

/* Fixed before loading, so the verifier drops the code that they turn off. */
struct settings {
	__u64 min_size, max_size;
	__u64 ring_bytes;
	__u32 rule_mask, stack_mask, thread_mask, call_mask;
	__u32 walker_count;
	__u32 pid_namespace; /* the inode of ours; 0 for the initial one */
	__u32 sample_rate;   /* one allocation in this many is traced */
	__u8 page_shift;     /* the kernel's pages have 1 << page_shift bytes */
	__u8 backend;	     /* that these programs were loaded for */
	__u8 frame_pointers;
	__u8 samples; /* some process may be sampled by bytes */
	__u8 timed;
	__u8 announces; /* processes that are not traced, if their names are wanted */
};

/* What the reader of the ring wants to be woken for. */
#define READER_AWAKE (~0ULL)

struct reader_state {
	__u64 wake_above; /* bytes waiting */
	__u64 crowded;	  /* the last writer that looked found the ring filling up */
	__u64 drops;	  /* of all processes, so that their own counts need seldom be read */
};

/* What a walk costs depends on the stack and on what is in the CPU's caches, so some are timed. A
 * prime, so as not to keep step with a loop. */
#define WALKS_PER_TIMING 31

/* What probes spend time on. Each has its price, measured on the spot. */
enum expense {
	EXPENSE_TRAP,
	EXPENSE_STEP,
	EXPENSE_WALK, /* a nanosecond of a walk that was timed */
	EXPENSE_COUNT
};

/* Events that never reached the ring. Each counts once, under the first of these that fits. */
enum dropped {
	DROPPED_ALLOCATION,
	DROPPED_RELEASE,
	DROPPED_UNTRACED, /* a call that has reached a SITE_UNTRACED */
	DROPPED_HEAP,	  /* it may have been an allocation, a release, or both */
	DROPPED_CODE,	  /* a mapping that may have changed the code */
	DROPPED_MAPPING,  /* a new one, which replaced none */
	DROPPED_UNMAPPING,
	DROPPED_PAGES, /* it may have both mapped and unmapped */
	DROPPED_COUNT
};

enum tracing { TRACING_LIFE = 1 << 0, TRACING_HEAP = 1 << 1 };

#define MAX_ALLOCATOR_FILES 3

/* How much a process has written to the ring's reserve, its last few percent, in one lap of the
 * ring. */
struct ring_reserve {
	__u32 lap, bytes;
};

struct traced_process {
	/* Moves on whenever an address may come to hold other code. It keys rules and stacks. */
	__u64 generation;
	__u32 kernel_pid; /* as the initial namespace has it; set at the first event */
	__u32 tracing;
	__u32 image;
	__u32 anchor;	       /* the thread that the probes are tied to */
	__u32 backend;	       /* whose probes count, while one set takes over from another */
	__u32 sample_bytes;    /* the mean, if it is for BPF to sample; else 0 */
	__u8 rest_of_line[32]; /* every event reads the above, and any thread writes the below */
	__u64 expenses[EXPENSE_COUNT];
	__u64 dropped[DROPPED_COUNT];
	__u64 units;
	__u64 time_samples;
	struct ring_reserve reserve;
	struct {
		__u64 start, length;
	} allocator_code[MAX_ALLOCATOR_FILES];
};

/* The rest is BPF's alone. User space needs only the sizes, for the budget. */

/* A call is known by its place on a stack. What that holds tells whether it is still there. */
struct stack_slot {
	__u64 address; /* of the return address; 0 for no call */
	__u64 return_address;
};

/* A call to an allocator that has begun, and has not yet been seen to finish. */
struct open_call {
	__u64 size;
	__u64 pointer;
	__u32 return_address; /* the low half */
	__u32 role;
};

#define CALL_WAYS 7

struct call_bucket {
	__u64 keys[CALL_WAYS]; /* 0 for a way that is free */
	__u64 evicted;	       /* fingerprints of the last few calls that had to make room */
	struct open_call calls[CALL_WAYS];
};

#define NOTED_REGISTERS 8

struct traced_thread {
	__u32 id; /* 0 for a free slot */
	__u32 process;
	__u32 expenses[EXPENSE_COUNT]; /* not yet added to the process's */
	__u32 jiffies;		       /* when `time` was read */
	__u32 events;
	__u64 time;
	__u64 stack_top; /* where its last walk ended */
	struct {
		__u64 time;
		__u32 registers[NOTED_REGISTERS];
	} last_probe;			  /* under --time */
	struct stack_slot outermost_call; /* of those that it has begun and not finished */
	struct stack_slot tail_call;	  /* it has left by a tail call, and no result has come */
	__u64 tail_call_site;
	struct {
		__u64 began;
		__u64 code_pages, all_pages, program_break;
		__u64 file;
	} system_call;
};

#define STACK_BUFFER_BYTES 1024

/* A copy of the part of the stack that a walk has reached. Between walks it is scratch space. */
struct stack_buffer {
	__u64 start, length;
	__u64 limit; /* copying past here is likely to be wasted */
	__u64 words[STACK_BUFFER_BYTES / 8];
};

#define CACHED_FACTS_PER_WALKER 64

/* Room for one walk. Uprobe programs can be preempted, so it cannot belong to a CPU. */
struct walker {
	__u64 taken;
	__u64 slot;    /* of the process */
	__u64 now;     /* read at the first frame of a runtime; else 0 */
	__u64 untimed; /* walks since the last that was timed */
	__u64 began;   /* of the one that is */
	__u64 runtime_frame[2];
	struct cached_facts facts[CACHED_FACTS_PER_WALKER];
	struct stack_buffer buffer;
	struct record_with_stack record;
	struct payload_record payload;
};
