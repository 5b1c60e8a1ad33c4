/* What BPF announces about processes that may not be targets yet.
 *
 * The daemon finds most processes by listing /proc, but two kinds cannot wait for the next listing:
 * a new process that takes memory fast, and one that the OOM killer has chosen. BPF sends a record
 * for each. The ingest thread collects them here until the control thread takes them. */
#pragma once

#include "bpf/abi/announcements.h"

#include <stddef.h>
#include <stdint.h>

/* A process that is not traced, and has grown into a size class. */
struct new_process {
	int pid;
	enum size_class size_class;
};

/* What the kernel knew of a process when the OOM killer chose it. */
struct victim {
	int pid;
	char name[THREAD_NAME_SIZE];
	uint64_t age; /* of the process, in nanoseconds */
	uint64_t anonymous_bytes, swapped_bytes;
	char *cgroup; /* in the unified hierarchy; empty for the root */
};

/* Starts as zeros. */
struct announcements {
	struct new_process *new_processes;
	size_t new_process_count;
	struct victim *victims;
	size_t victim_count;
};

void announcements_deinit(struct announcements *announcements);

/* Adds the record that begins at HEAD, which must be that of a new process or of a victim. */
void announcements_add(struct announcements *announcements, const struct record_head *head);

/* NULL if PID is not among the victims. */
struct victim *announcements_find_victim(const struct announcements *announcements, int pid);
