#include "user/process/descendants.h"

#include <dirent.h>
#include <string.h>

/* Deeper than any real tree. Pids that are reused during the listing could make a loop. */
#define MAX_GENERATIONS 64

struct link {
	pid_t pid, parent;
};

/* For either struct, as both begin with a pid. */
static int by_pid(const void *left, const void *right)
{
	return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

/* Not every kernel has /proc/PID/task/TID/children, so each process is asked for its parent. */
static struct link *list_parents(size_t *count)
{
	DIR *directory = opendir("/proc");
	struct link *links = NULL;

	if (!directory)
		return NULL;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid != getpid())
			*APPEND(links, *count) = (struct link){ pid, process_parent(pid) };
	}
	closedir(directory);
	SORT(links, *count, by_pid);
	return links;
}

static bool is_among(pid_t pid, const pid_t *pids, size_t count)
{
	while (count--)
		if (pids[count] == pid)
			return true;
	return false;
}

static void add(struct descendants *descendants, pid_t pid, pid_t ancestor)
{
	struct process process;
	struct process_status status;
	struct error *error = process_open(&process, pid);

	if (error) {
		error_destroy(error);
		return;
	}
	if (process_read_status(&process, &status)) {
		struct descendant *added = APPEND(descendants->all, descendants->count);

		*added = (struct descendant){ pid, ancestor, .size = status.size };
		memcpy(added->name, status.name, sizeof(added->name));
	}
	process_close(&process);
}

struct descendants descendants_read(const pid_t *ancestors, size_t ancestor_count)
{
	struct descendants descendants = { 0 };
	size_t count = 0;
	SCOPED struct link *links = ancestor_count ? list_parents(&count) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct link *link = &links[i];

		if (is_among(link->pid, ancestors, ancestor_count))
			continue;
		for (unsigned up = 0; link && up < MAX_GENERATIONS; up++) {
			if (is_among(link->parent, ancestors, ancestor_count)) {
				add(&descendants, links[i].pid, link->parent);
				break;
			}
			link = bsearch(&link->parent, links, count, sizeof(*links), by_pid);
		}
	}
	return descendants;
}

const struct descendant *descendants_find(const struct descendants *descendants, pid_t pid)
{
	return descendants->count ? bsearch(&pid, descendants->all, descendants->count,
					    sizeof(*descendants->all), by_pid)
				  : NULL;
}
