/* Choosing processes by name or by cgroup, as --comm, --cgroup and --all do, and naming the
 * container or systemd unit that a process belongs to.
 *
 * Each answer is read from /proc when it is asked for. A process can change its name and its
 * cgroup, so an answer holds only for that moment. */
#pragma once

#include "user/process/process.h"

/* A process must have one of the names, if there are any, and be in or below one of the cgroups, if
 * there are any. It starts as zeros. */
struct process_match {
	bool all;
	char **names;
	size_t name_count;
	char **cgroups; /* as /proc/PID/cgroup has them */
	size_t cgroup_count;
};

static inline bool match_is_given(const struct process_match *match)
{
	return match->all || match->name_count || match->cgroup_count;
}

/* Adds a process name to the match. The kernel keeps 15 bytes of a name, so only those count. */
void match_add_name(struct process_match *match, const char *name);

/* Adds a cgroup to the match. PATH may begin with /sys/fs/cgroup or not, and need not exist yet. */
void match_add_cgroup(struct process_match *match, const char *path);

void match_deinit(struct process_match *match);

/* Whether NAME is one of the names; and whether PATH is in or below one of the cgroups. */
bool match_lists_name(const struct process_match *match, const char *name);
bool match_lists_cgroup(const struct process_match *match, const char *path);

/* Whether the process PID meets the match's condition on names, or on cgroups. Each is true if the
 * match has no such condition. */
bool match_has_name(const struct process_match *match, pid_t pid);
bool match_has_cgroup(const struct process_match *match, pid_t pid);

static inline bool match_has(const struct process_match *match, pid_t pid)
{
	return match_has_name(match, pid) && match_has_cgroup(match, pid);
}

/* The container or unit that a cgroup stands for, or else its path; empty for the root. To be
 * freed. */
char *service_of_cgroup(const char *path);

/* Writes service_of_cgroup() of the process's cgroup to SERVICE, in at most SIZE bytes. Leaves
 * SERVICE as it is if the process has gone. */
void process_read_service(const struct process *process, char *service, size_t size);
