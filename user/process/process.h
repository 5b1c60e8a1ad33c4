/* One running process: its identity, its size and its state, as /proc has them.
 *
 * A struct process holds descriptors and not just a pid, so another process that is later given
 * the same pid is never mistaken for it. It stays the same process across an exec. It may end at
 * any time, and each function then fails or returns nothing. Nothing in process/ stops a
 * process, signals it or reads its memory. */
#pragma once

#include "user/base/clock.h"
#include "user/base/error.h"
#include "user/process/threads.h"

struct process {
	pid_t pid;
	int directory; /* in /proc */
	int pidfd;     /* readable once it has ended */
};

struct process_size {
	uint64_t virtual_bytes, rss_bytes;
	uint64_t anonymous_bytes, shared_bytes; /* parts of RSS; the rest of it is files */
	uint64_t swap_bytes;			/* anonymous memory that is swapped out */
	bool is_killed; /* so the kernel may be taking its memory away already */
	/* In nanoseconds; process_read_size() tells by it that the process ran. */
	uint64_t cpu_time;
};

struct process_status {
	char name[16];
	pid_t pid;     /* of the whole process, if a thread was asked */
	pid_t own_pid; /* as its own namespace has it */
	uid_t user;
	struct process_size size;
	uint64_t page_table_bytes;
	uint64_t hugetlb_bytes; /* in use, and no part of RSS */
	bool has_memory;	/* false for a kernel thread, or a main thread that has exited */
	bool has_shadow_stack;
};

/* Opens the process that has a thread with this ID. Returns an error for a process that cannot be
 * traced. */
struct error *process_open(struct process *process, pid_t id);
/* The same, for a caller that does not care why it fails. */
bool process_try_open(struct process *process, pid_t id);
void process_close(struct process *process);

struct process process_self(void);

/* Returns the same process with descriptors of its own, which need their own process_close(). */
struct process process_duplicate(const struct process *process);

/* Returns the id of a thread that has not begun to exit, the main thread if possible. Returns 0 if
 * there is none. */
pid_t process_live_thread(const struct process *process);

/* Returns the status of a live thread, which tells whether the process is stopped or under
 * ptrace. */
struct thread_status process_thread_status(const struct process *process);

/* Opens the /proc directory of a live thread, which has the files that describe the process's
 * memory. Returns -1 on failure. */
int process_open_directory(const struct process *process);

/* The /proc directory of the thread that has this id now; or -1. */
int thread_open_directory(pid_t id);

/* A file in the directory of a live thread; or NULL. */
FILE *process_open_file(const struct process *process, const char *name);

bool process_read_status(const struct process *process, struct process_status *status);
/* Brings SIZE up to date. For an idle process, this is far cheaper than process_read_status(). Set
 * SWAP_IN_USE if the machine is using swap, as a process can then grow while its RSS stands
 * still. */
bool process_read_size(const struct process *process, bool swap_in_use, struct process_size *size);
/* The function process_age() returns the nanoseconds since the process started, and may be too
 * great by this much. */
#define PROCESS_AGE_ERROR (10 * MILLISECOND)
uint64_t process_age(const struct process *process);
bool process_has_ended(const struct process *process);
/* Returns the nanoseconds of CPU time that all of the process's threads have used, or 0 if it has
 * gone. */
uint64_t process_cpu_time(const struct process *process);

/* The process's root directory; -1 if it is ours, or gone. */
int process_open_root(const struct process *process);

/* allocbpf's own anonymous memory. */
uint64_t own_anonymous_bytes(void);
