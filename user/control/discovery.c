#include "user/control/discovery.h"

#include "user/control/attach.h"
#include "user/control/targets.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

/* A process that is going to exec, or to be moved to a cgroup, mostly does so early. */
#define YOUTH (2 * SECOND)

/* A process that has mapped this much is worth watching at once. */
#define NEW_PROCESS_BYTES (2 * MIB)

/* Taking on the new processes of one size class may use one part in this many of a core, averaged
 * over a second. The others are left until they reach the next class, or until /proc is listed. So
 * a crowd of small processes cannot keep one that grows from being seen. */
#define NEW_PROCESS_TIME_SHARE 100

struct candidate {
	pid_t pid;
	enum { UNMATCHED, WAITING, ATTACHED, REFUSED } state;
	ino_t inode; /* of its directory, which tells a reused pid */
	uint64_t young_until;
};

struct discovery {
	struct candidate
		*candidates; /* the processes that there were at the last listing, by pid */
	size_t count;
	long last_pid;
	/* For each size class: when the time spent on its new processes will be within its share.
	 */
	uint64_t paid_at[SIZE_CLASS_COUNT];
};

struct discovery *discovery_create(struct tracer *tracer)
{
	const struct process_match *match = tracer->options.match;

	for (size_t i = 0; tracer->options.capture.announces && i < MAX(match->name_count, 1); i++)
		capture_want_name(tracer->capture, match->name_count ? match->names[i] : "",
				  NEW_PROCESS_BYTES);
	return NEW(struct discovery);
}

void discovery_destroy(struct discovery *discovery)
{
	if (discovery)
		free(discovery->candidates);
	free(discovery);
}

DEFINE_ORDER(by_pid, pid_t, *it)

static struct candidate *find(const struct discovery *discovery, pid_t pid)
{
	return SEARCH(&pid, discovery->candidates, discovery->count, by_pid);
}

/* The last field of loadavg is the last pid to have been given out. */
static bool has_new_pids(struct discovery *discovery)
{
	SCOPED_FD int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	long before = discovery->last_pid;
	char text[128] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !strrchr(text, ' '))
		return true;
	discovery->last_pid = strtol(strrchr(text, ' '), NULL, 10);
	return discovery->last_pid != before;
}

static void list(struct discovery *discovery)
{
	DIR *directory = opendir("/proc");
	struct candidate *all = NULL;
	uint64_t young_until = discovery->count ? now() + YOUTH : 0;
	size_t count = 0;

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		const struct candidate *known = find(discovery, pid);

		if (pid > 0)
			*APPEND(all, count) =
				known && known->inode == entry->d_ino
					? *known
					: (struct candidate){ pid, UNMATCHED, entry->d_ino,
							      young_until };
	}
	closedir(directory);
	SORT(all, count, by_pid);
	free(discovery->candidates);
	discovery->candidates = all;
	discovery->count = count;
}

/* That covers the helpers, and keeps two allocbpfs from feeding on each other's events. */
static bool runs_our_program(const struct process *process)
{
	struct stat theirs, ours;

	return !fstatat(process->directory, "exe", &theirs, 0) && !stat("/proc/self/exe", &ours) &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static bool is_full(const struct tracer *tracer)
{
	return tracer->target_count == tracer->options.capture.sizes.processes;
}

static void consider(struct tracer *tracer, struct candidate *candidate)
{
	bool was_waiting = candidate->state == WAITING;
	struct process process;
	struct error *error;

	if (!match_has(tracer->options.match, candidate->pid)) {
		candidate->state = UNMATCHED;
	} else if ((error = process_open(&process, candidate->pid))) {
		candidate->state = REFUSED;
		error_destroy(error);
	} else {
		if (runs_our_program(&process)) {
			candidate->state = REFUSED;
		} else if (is_full(tracer) && !tracer_find(tracer, process.pid)) {
			candidate->state = WAITING;
			if (!was_waiting)
				ingest_send(tracer->ingest,
					    (struct message){ .type = MESSAGE_LEFT_OUT });
		} else {
			candidate->state = ATTACHED;
			tracer_warn_if_alive(tracer, &process,
					     tracer_attach(tracer, &process, ARRIVAL_RUNNING));
		}
		process_close(&process);
	}
}

static bool is_due(const struct tracer *tracer, const struct candidate *candidate, bool thorough,
		   uint64_t time)
{
	if (candidate->state == WAITING)
		return thorough && !is_full(tracer);
	if (candidate->state == REFUSED)
		return time < candidate->young_until;
	return candidate->state == UNMATCHED && (thorough || time < candidate->young_until);
}

void tracer_discover(struct tracer *tracer, bool thorough)
{
	struct discovery *discovery = tracer->discovery;
	uint64_t time = now();

	if (!discovery)
		return;
	if (has_new_pids(discovery) || thorough)
		list(discovery);
	for (size_t i = 0; i < discovery->count; i++)
		if (is_due(tracer, &discovery->candidates[i], thorough, time))
			consider(tracer, &discovery->candidates[i]);
}

void discovery_reconsider(struct discovery *discovery, pid_t pid)
{
	struct candidate *candidate = find(discovery, pid);

	if (candidate)
		candidate->state = UNMATCHED;
}

void tracer_expect(struct tracer *tracer, const char *name, bool is_expected)
{
	uint64_t usual = match_lists_name(tracer->options.match, name) ? NEW_PROCESS_BYTES : 0;

	capture_want_name(tracer->capture, name, is_expected ? page_bytes() : usual);
}

static bool take_new_process(struct tracer *tracer, const struct new_process *new_process)
{
	uint64_t *paid_at = &tracer->discovery->paid_at[new_process->size_class];
	/* If there is no room for it, the next listing counts it as left out. */
	struct candidate candidate = { .pid = new_process->pid, .state = WAITING };
	uint64_t time = now(), began = clock_read(CLOCK_PROCESS_CPUTIME_ID);

	if (*paid_at > time + SECOND)
		return false;
	consider(tracer, &candidate);
	*paid_at = MAX(*paid_at, time) +
		   NEW_PROCESS_TIME_SHARE * (clock_read(CLOCK_PROCESS_CPUTIME_ID) - began);
	return candidate.state == ATTACHED;
}

bool discovery_take_announced(struct tracer *tracer, const struct announcements *announced)
{
	const struct process_match *match = tracer->options.match;
	const struct watcher *watcher = &tracer->options.watcher;
	bool has_attached = false;

	for (size_t i = 0; watcher->on_oom_victim && i < announced->victim_count; i++)
		if (!match->cgroup_count || match_lists_cgroup(match, announced->victims[i].cgroup))
			watcher->on_oom_victim(watcher->context, &announced->victims[i], now());
	/* One that is still dying would be counted twice. */
	for (size_t i = 0; i < announced->new_process_count; i++)
		if (!announcements_find_victim(announced, announced->new_processes[i].pid))
			has_attached |= take_new_process(tracer, &announced->new_processes[i]);
	return has_attached;
}
