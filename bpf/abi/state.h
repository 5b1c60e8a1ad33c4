/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The settings of the BPF programs, and the state that they keep in maps for each traced
 * process, thread and open call.
 *
 * User space fixes the settings before it loads the programs. It maps the table of processes
 * into its own memory, to switch tracing on and off and to read the counters without a system
 * call.
 *
 * A slot is an index in the table of processes. A site is an instruction that has a uprobe. */
#pragma once

#include "bpf/abi/records.h"
#include "bpf/abi/runtimes.h"
#include "bpf/abi/samples.h"
#include "bpf/abi/sites.h"

/* The settings are fixed before loading, so the verifier drops the code that they turn off. */
struct settings {
	__u64 min_size, max_size; /* only blocks of these sizes, in bytes, are traced */
	__u64 ring_bytes;
	/* The lengths, less one, of the cache of rules, the stack-trace map, the array of threads
	 * and the table of open calls. Each length is a power of two. */
	__u32 rule_mask, stack_mask, thread_mask, call_mask;
	__u32 walker_count;
	/* The inode of allocbpf's pid namespace; 0 for the initial namespace. */
	__u32 pid_namespace;
	__u32 sample_rate; /* one allocation in this many is traced */
	__u8 page_shift;   /* the kernel's pages have 1 << page_shift bytes */
	/* The way of attaching uprobes that these programs were loaded for: an enum backend of
	 * user/capture/uprobes.h. */
	__u8 backend;
	__u8 frame_pointers; /* --unwind fp: walks follow frame pointers, not rules */
	__u8 samples;	     /* some process may be sampled by bytes */
	__u8 timed;	     /* --time: the CPU time in allocators is sampled */
	/* Untraced processes with a wanted name are reported: see announcements.h. */
	__u8 announces;
};

/* The value of `wake_above` while the thread that reads the ring is awake, and needs no waking. */
#define READER_AWAKE (~0ULL)

struct reader_state {
	__u64 wake_above; /* wake the reader once this many bytes are waiting */
	__u64 crowded;	  /* the last writer that looked found the ring filling up */
	/* The dropped events of all processes. The counts of each process need to be read only when
	 * this has changed. */
	__u64 drops;
};

/* The cost of a stack walk depends on the stack and on the CPU's caches, so one walk in this many
 * is timed. The number is a prime, so as not to keep step with a loop in the program. */
#define WALKS_PER_TIMING 31

/* What probes spend time on. BPF counts each kind, and user space turns the counts into overhead
 * with costs that it measures on this machine. */
enum expense {
	EXPENSE_TRAP, /* a hit of a uprobe */
	EXPENSE_STEP, /* a probed instruction that the kernel single-steps */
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
	DROPPED_MAPPING,  /* a new mapping that replaced no other */
	DROPPED_UNMAPPING,
	DROPPED_PAGES, /* it may have both mapped and unmapped */
	DROPPED_COUNT
};

/* What is traced in a process, as bits. TRACING_LIFE is set as soon as the process has a slot, and
 * TRACING_HEAP lets its uprobes report. */
enum tracing { TRACING_LIFE = 1 << 0, TRACING_HEAP = 1 << 1 };

#define MAX_ALLOCATOR_FILES 3

/* How much a process has written to the ring's reserve, its last few percent, in one lap of the
 * ring. */
struct ring_reserve {
	__u32 lap, bytes;
};

struct traced_process {
	/* Changes whenever an address may come to hold other code. It is part of the keys of cached
	 * rules and stacks, so a change invalidates them. */
	__u64 generation;
	__u32 kernel_pid; /* as the initial namespace has it; set at the first event */
	__u32 tracing;	  /* a set of enum tracing; 0 if the process is not traced */
	__u32 image;	  /* the process's count of execs */
	__u32 anchor;	  /* the thread that the probes are tied to */
	/* Only the probes of this backend count, which matters while one set of probes takes over
	 * from another. */
	__u32 backend;
	/* The mean number of bytes between samples, if BPF does the sampling; else 0. */
	__u32 sample_bytes;
	/* Padding to the end of the cache line. Every event reads the fields above, and any thread
	 * writes those below. */
	__u8 rest_of_line[32];
	__u64 expenses[EXPENSE_COUNT];
	__u64 dropped[DROPPED_COUNT];
	__u64 units;	    /* calls of the function that --per names */
	__u64 time_samples; /* samples of the CPU clock, under --time */
	struct ring_reserve reserve;
	struct {
		__u64 start, length;
	} allocator_code[MAX_ALLOCATOR_FILES]; /* where the allocators' code is mapped */
};

/* The rest is BPF's alone. User space needs only the sizes, for the budget. */

/* A call is identified by the address at which its return address is on the stack. While that place
 * still holds the same return address, the call may still be open. */
struct stack_slot {
	__u64 address; /* of the return address; 0 for no call */
	__u64 return_address;
};

/* A call to an allocator that has begun, and has not yet been seen to finish. */
struct open_call {
	__u64 size;	      /* the bytes that were asked for */
	__u64 pointer;	      /* the pointer argument: see enum entry_role */
	__u32 return_address; /* its low 32 bits */
	__u32 role;	      /* an enum entry_role */
};

#define CALL_WAYS 7

struct call_bucket {
	__u64 keys[CALL_WAYS]; /* 0 for a way that is free */
	__u64 evicted;	       /* fingerprints of the last few calls that had to make room */
	struct open_call calls[CALL_WAYS];
};

#define NOTED_REGISTERS 8

struct traced_thread {
	__u32 id;		       /* 0 if this element is free */
	__u32 process;		       /* the slot of the thread's process */
	__u32 expenses[EXPENSE_COUNT]; /* not yet added to the process's */
	__u32 jiffies;		       /* when `time` was read */
	__u32 events;		       /* counts its heap events, for EVENTS_PER_CHECK */
	__u64 time;
	__u64 stack_top; /* the stack pointer at which its last walk ended */
	struct {
		__u64 time;
		__u32 registers[NOTED_REGISTERS];
	} last_probe; /* under --time */
	/* The outermost of the calls to allocators that the thread has begun and not finished. */
	struct stack_slot outermost_call;
	/* A call that has left its allocator by a tail call, and whose result has not been seen
	 * yet. */
	struct stack_slot tail_call;
	__u64 tail_call_site; /* the site of that tail call */
	struct {
		__u64 began;
		/* The pages of code, all mapped pages and the break, as the call began. */
		__u64 code_pages, all_pages, program_break;
		__u64 file; /* the kernel's struct file that is being mapped; or 0 */
	} system_call;	    /* noted during a call that changes the mappings */
};

#define STACK_BUFFER_BYTES 1024

/* A copy of the part of the stack that a walk has reached. Between walks it is scratch space. */
struct stack_buffer {
	__u64 start, length;
	__u64 limit; /* copying past this address is likely to be wasted */
	__u64 words[STACK_BUFFER_BYTES / 8];
};

#define CACHED_FACTS_PER_WALKER 64

/* The working memory of one stack walk. Uprobe programs can be preempted, so it cannot belong to a
 * CPU: a program takes one from an array, and returns it. */
struct walker {
	__u64 taken; /* not 0 while a program is using this walker */
	__u64 slot;  /* of the process */
	/* The time in nanoseconds, read at the walk's first frame of a language runtime; else 0. */
	__u64 now;
	__u64 untimed; /* walks since the last that was timed */
	__u64 began;   /* when the timed walk began, in nanoseconds */
	__u64 runtime_frame[2];
	struct cached_facts facts[CACHED_FACTS_PER_WALKER];
	struct stack_buffer buffer;
	struct record_with_stack record;
	struct payload_record payload;
};
