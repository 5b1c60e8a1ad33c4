/* What BPF has said of processes that may not be targets: that one is new and takes memory, or that
 * the OOM killer has chosen one. The draining thread keeps it until the controlling thread asks. */
#pragma once

#include "bpf/abi/announcements.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct target;
struct targets;

struct newcomer {
	int pid;
	enum size_class size_class;
};

/* What the kernel knew of a process when it killed it. */
struct victim {
	int pid;
	char name[THREAD_NAME_SIZE];
	uint64_t age;
	uint64_t anonymous_bytes, swapped_bytes;
	char *cgroup; /* in the unified hierarchy; empty for the root */
};

/* Starts as zeros. */
struct strangers {
	struct newcomer *newcomers;
	size_t newcomer_count;
	struct victim *victims;
	size_t victim_count;
};

void strangers_deinit(struct strangers *strangers);

/* For a record of a newcomer or a victim. */
void strangers_add(struct targets *targets, const struct record_head *head);

/* Hands over all but the victims that are targets, which strangers_correct_ending() is for. */
struct strangers strangers_take(struct targets *targets);

/* For a target that has ended. If it was a victim, that becomes the reason for its end. */
void strangers_correct_ending(struct targets *targets, struct target *target);
