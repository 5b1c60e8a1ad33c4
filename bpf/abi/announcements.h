/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records in which BPF tells user space of a process that is not traced: a new one that is
 * taking memory fast, or one that the kernel killed for lack of memory.
 *
 * Such a process has no slot in the table of processes. Instead, the `thread` of the record's
 * head is its pid, as allocbpf's namespace has it. */
#pragma once

#include "bpf/abi/records.h"

/* How many names of processes BPF can be asked to look out for. */
#define MAX_WANTED_NAMES 256

/* A new process is announced again when it grows into a larger size class. The classes go by
 * resident memory, because any process with a thread has mapped megabytes. */
enum size_class { SIZE_SMALL, SIZE_MEDIUM, SIZE_LARGE, SIZE_CLASS_COUNT };

#define MEDIUM_PROCESS_BYTES (6ULL << 20)
#define LARGE_PROCESS_BYTES (48ULL << 20)

/* Says that a young, untraced process has reached the size that user space set for its name. The
 * size is its private writable mappings plus the shared memory that it has touched. */
struct new_process_record {
	struct record_head head;
	__u64 size_class; /* an enum size_class */
};

#define CGROUP_DEPTH 12
#define CGROUP_NAME_SIZE 128

/* The kernel's OOM killer has chosen a process. */
struct victim_record {
	struct record_head head;
	char name[THREAD_NAME_SIZE];
	__u64 age;			      /* nanoseconds since the process started */
	__u64 anonymous_bytes, swapped_bytes; /* 0 if its memory has gone already */
	char cgroups[CGROUP_DEPTH]
		    [CGROUP_NAME_SIZE]; /* the innermost first; the root has no name */
};
