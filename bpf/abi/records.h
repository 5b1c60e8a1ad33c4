/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records that BPF programs write to the ring buffer, and that user space reads. Each begins
 * with a record_head, whose type says which struct it is.
 *
 * A release is in the ring before its address can be handed out again. So for any one address,
 * the order in the ring is the order in which things happened.
 *
 * An image is one program in a process, from one exec to the next. The reader is the thread of
 * allocbpf that empties the ring. */
#pragma once

#include "bpf/abi/stacks.h"

/* A stack is copied in aligned chunks of this size. No kernel has smaller pages, so a chunk can be
 * read either whole or not at all. */
#define STACK_CHUNK_BYTES 4096ULL

#define PATH_BYTES 1024

enum record_type {
	RECORD_ALLOCATE,	  /* allocation_record */
	RECORD_RELEASE,		  /* release_record */
	RECORD_RELEASE_PENDING,	  /* release_record: the block has been given to realloc */
	RECORD_RELEASE_FINISHED,  /* release_record: realloc has let the pending block go */
	RECORD_RELEASE_CANCELLED, /* release_record: realloc failed, and the pending block stays */
	RECORD_MAPPING,		  /* mapping_record */
	RECORD_STACK_MEMORY,	  /* payload_record */
	RECORD_PATH,	    /* payload_record: the file's names, last first, each ended by 0 */
	RECORD_EXEC,	    /* exec_record */
	RECORD_ANCHOR_GONE, /* record_head: the thread that the probes are tied to has exited */
	RECORD_SIZE,	    /* size_record */
	RECORD_EXIT,	    /* exit_record */
	RECORD_TIME, /* record_with_stack: a sample of the CPU clock, in an allocator's file */
	/* From here on, a record's process may have no slot: see announcements.h. */
	RECORD_NEW_PROCESS, /* new_process_record */
	RECORD_VICTIM,	    /* victim_record */
};

struct record_head {
	__u8 type;     /* an enum record_type */
	__u8 image;    /* the low bits of the process's count of execs */
	__u16 process; /* its slot in the table of processes */
	__u32 thread;
	__u64 time; /* CLOCK_MONOTONIC, in nanoseconds */
};

/* The stack field of a record is a handle that user space gave out, or one of these. STACK_NESTED
 * is the handle of every stack on which an allocator calls an allocator: those are not counted. */
enum { STACK_NONE, STACK_FOLLOWS, STACK_NESTED, STACK_FIRST_HANDLE };

struct allocation_record {
	struct record_head head;
	__u64 address;
	__u64 size;
	__u32 weight; /* how many allocations this one stands for */
	__u32 stack;
};

struct release_record {
	struct record_head head;
	__u64 address;
};

enum mapping_flags {
	MAPPING_EXECUTABLE = 1 << 0,
	MAPPING_SHARED = 1 << 1,
	MAPPING_THREAD_STACK = 1 << 2,
	MAPPING_BREAK = 1 << 3, /* the memory comes from brk */
	/* The new range is the same kind of memory as was at gone_start, as after mremap. */
	MAPPING_MOVED = 1 << 4,
	/* An allocator made the call. Set under --unwind fp, where the stack may not show that. */
	MAPPING_IN_ALLOCATOR = 1 << 5,
	/* A System V segment or an AIO ring. It is unmapped whole, by a call that gives only its
	 * start. */
	MAPPING_SEGMENT = 1 << 6,
	/* Code was unmapped, so BPF has advanced the process's generation (see state.h). */
	MAPPING_NEW_GENERATION = 1 << 7,
	MAPPING_IN_PIECES = 1 << 8, /* with MAPPING_MOVED: any gaps in the range stay gaps */
	MAPPING_OURS = 1 << 9,	    /* a thread has made it for allocbpf, and not for its program */
	MAPPING_ON_TMPFS = 1 << 10,
};

/* A system call that took one range away, added another, or both. It is sent on return, when
 * another thread may have reused the range: so only what was there before `began` is gone. */
struct mapping_record {
	struct record_head head;
	__u64 began;		       /* when the call began, in monotonic nanoseconds */
	__u64 gone_start, gone_length; /* the range that was unmapped */
	__u64 start, length;	       /* the range that was mapped */
	__u64 file_offset;
	__u64 inode; /* 0 without a file */
	__u32 flags; /* a set of enum mapping_flags */
	__u32 stack;
};

/* The kernel's own figures for the memory of a process that is about to exit or exec. */
struct size_record {
	struct record_head head;
	__u64 anonymous_bytes, shared_bytes, file_bytes, swap_bytes; /* 0 if they cannot be read */
	__u64 is_killed; /* the process is ending by SIGKILL */
	/* These are 0 unless the process is exiting, and nothing else can change its mappings. */
	__u64 mapped_bytes;
	__u64 stack_start; /* the lowest address that the main thread's stack has grown to */
};

struct exec_record {
	struct record_head head;
	char name[THREAD_NAME_SIZE];
};

struct exit_record {
	struct record_head head;
	__u32 wait_status;
	__u32 out_of_memory;
};

/* Until the reader has learnt a missing unwinding rule, a thread sends its stack again and again,
 * mostly unchanged. So the reader keeps the latest chunks of a few stacks, and BPF remembers which
 * chunks those are. */
#define KEPT_STACKS 8
#define KEPT_CHUNKS_PER_STACK 64

/* Bytes that belong to a later record with the same thread and time. */
struct payload_record {
	struct record_head head;
	__u64 address;
	/* The index at which the reader keeps this chunk, plus one; 0 if it is not to be kept. A
	 * record with no bytes means that the chunk kept there has not changed. */
	__u64 kept_at;
	__u8 bytes[STACK_CHUNK_BYTES];
};

/* A record whose stack is STACK_FOLLOWS. It ends after `depth` words of frames. */
struct record_with_stack {
	union {
		struct record_head head;
		struct allocation_record allocation;
		struct mapping_record mapping;
	};
	__u64 hash;	  /* the key to publish a handle under, unless the end is WALK_NO_RULE */
	__u64 generation; /* the process's generation during the walk: see state.h */
	__u64 thread_name[THREAD_NAME_SIZE / 8];
	struct walk_registers registers; /* where to go on after WALK_NO_RULE */
	/* Where to go on among an interpreter's frames: see bpf/runtimes/steps.h. */
	__u64 cursor;
	__s32 kernel_stack; /* an entry of the kernel's stack-trace map that has the frames, or -1
			     */
	__u16 end;	    /* why the walk stopped: an enum walk_end */
	__u16 depth;	    /* in words */
	__u32 epoch;	 /* after WALK_NO_RULE, the sum of the epochs of the process's runtimes */
	__u16 max_depth; /* the words that would make MAX_FRAMES frames */
	__u16 seems_nested; /* a call to an allocator is open just above this one on the stack */
	__u64 frames[MAX_STACK_WORDS];
};
