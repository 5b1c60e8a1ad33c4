#include "user/process/match.h"

#include "user/base/text.h"
#include "user/process/proc_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

void match_add_name(struct process_match *match, const char *name)
{
	*APPEND(match->names, match->name_count) = xstrndup(name, THREAD_NAME_SIZE - 1);
}

void match_add_cgroup(struct process_match *match, const char *path)
{
	struct statfs root;

	if (starts_with(path, CGROUP_ROOT) && strchr("/", path[strlen(CGROUP_ROOT)])) {
		path += strlen(CGROUP_ROOT);
		/* Where there are several hierarchies, each has a folder there. */
		if (*path && !statfs(CGROUP_ROOT, &root) && root.f_type == TMPFS_MAGIC)
			path = strchrnul(path + 1, '/');
	}

	char *whole = xasprintf("/%s", path + strspn(path, "/"));

	for (size_t length = strlen(whole); length && whole[length - 1] == '/';)
		whole[--length] = '\0';
	*APPEND(match->cgroups, match->cgroup_count) = whole;
}

void match_deinit(struct process_match *match)
{
	while (match->name_count)
		free(match->names[--match->name_count]);
	while (match->cgroup_count)
		free(match->cgroups[--match->cgroup_count]);
	free(match->names);
	free(match->cgroups);
}

bool match_lists_name(const struct process_match *match, const char *name)
{
	for (size_t i = 0; i < match->name_count; i++)
		if (!strcmp(name, match->names[i]))
			return true;
	return false;
}

bool match_lists_cgroup(const struct process_match *match, const char *path)
{
	for (size_t i = 0; i < match->cgroup_count; i++)
		if (starts_with(path, match->cgroups[i]) &&
		    strchr("/", path[strlen(match->cgroups[i])]))
			return true;
	return false;
}

bool match_has_name(const struct process_match *match, pid_t pid)
{
	if (!match->name_count)
		return true;

	SCOPED char *comm = xasprintf("/proc/%d/comm", pid);
	char name[THREAD_NAME_SIZE];

	return proc_read_name(AT_FDCWD, comm, name) && match_lists_name(match, name);
}

bool match_has_cgroup(const struct process_match *match, pid_t pid)
{
	if (!match->cgroup_count)
		return true;

	SCOPED char *list = xasprintf("/proc/%d/cgroup", pid);
	SCOPED_FILE FILE *file = proc_open(AT_FDCWD, list);

	for (struct cgroup_line line; proc_next_cgroup(file, &line);)
		if (match_lists_cgroup(match, line.path))
			return true;
	return false;
}

char *service_of_cgroup(const char *path)
{
	SCOPED char *copy = xstrdup(path);
	const char *unit = NULL;
	char *rest;

	for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		/* Runtimes name it by its id, bare or as RUNTIME-ID.scope. */
		const char *dash = strrchr(part, '-'), *id = dash ? dash + 1 : part;
		const char *ending = strrchr(part, '.') ?: "";

		if (strspn(id, "0123456789abcdef") == CONTAINER_ID_DIGITS)
			return xasprintf("container %.*s", SHORT_ID_DIGITS, id);
		if (!strcmp(ending, ".service") || !strcmp(ending, ".scope"))
			unit = part;
	}
	return xstrdup(unit ?: strcmp(path, "/") ? path : "");
}

void process_read_service(const struct process *process, char *service, size_t size)
{
	SCOPED_FILE FILE *file = proc_open(process->directory, "cgroup");
	SCOPED char *name = NULL;
	struct stat theirs, ours;

	/* The unified hierarchy comes last. */
	for (struct cgroup_line line; proc_next_cgroup(file, &line);) {
		if (name && !strcmp(line.path, "/"))
			continue;
		free(name);
		name = service_of_cgroup(line.path);
	}
	if (!name || fstatat(process->directory, "ns/pid", &theirs, 0) ||
	    stat("/proc/self/ns/pid", &ours))
		return;
	if (*name || theirs.st_ino == ours.st_ino)
		snprintf(service, size, "%s", name);
	else
		snprintf(service, size, "pid namespace %lu", theirs.st_ino);
}
