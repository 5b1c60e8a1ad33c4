#include "user/process/descendants.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

/* A report does not wait for more than these to be read. */
#define MAX_DESCENDANTS 4096

/* Also for a bare pid, which is what a descendant begins with. */
DEFINE_ORDER(by_pid, pid_t, *it)

static bool runs_program_of(const struct process *process, pid_t ancestor)
{
	SCOPED char *path = xasprintf("/proc/%d/exe", ancestor);
	struct stat own, ancestors;

	return !fstatat(process->directory, "exe", &own, 0) && !stat(path, &ancestors) &&
	       own.st_dev == ancestors.st_dev && own.st_ino == ancestors.st_ino;
}

static void add(struct descendants *descendants, pid_t pid, pid_t ancestor)
{
	struct process process;
	struct process_status status;

	if (!process_try_open(&process, pid))
		return;
	if (process_read_status(&process, &status)) {
		struct descendant *added = APPEND(descendants->all, descendants->count);

		*added = (struct descendant){ pid, ancestor,
					      .is_fork = runs_program_of(&process, ancestor),
					      .size = status.size };
		memcpy(added->name, status.name, sizeof(added->name));
	}
	process_close(&process);
}

/* The kernel lists each child under the thread that forked it. */
static void add_children(struct descendants *descendants, pid_t parent, pid_t ancestor,
			 const pid_t *ancestors, size_t ancestor_count)
{
	SCOPED char *pattern = xasprintf("/proc/%d/task/*/children", parent), *word = NULL;
	size_t size = 0;
	glob_t lists = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &lists);
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		SCOPED_FILE FILE *list = fopen(lists.gl_pathv[i], "re");

		while (list && descendants->count < MAX_DESCENDANTS &&
		       getdelim(&word, &size, ' ', list) > 0) {
			pid_t child = (pid_t)strtol(word, NULL, 10);

			if (child != getpid() && !CONTAINS(ancestors, ancestor_count, child))
				add(descendants, child, ancestor);
		}
	}
	globfree(&lists);
}

struct descendants descendants_read(const pid_t *ancestors, size_t ancestor_count)
{
	struct descendants descendants = { 0 };

	for (size_t i = 0; i < ancestor_count; i++)
		add_children(&descendants, ancestors[i], ancestors[i], ancestors, ancestor_count);
	for (size_t i = 0; i < descendants.count; i++)
		add_children(&descendants, descendants.all[i].pid, descendants.all[i].ancestor,
			     ancestors, ancestor_count);
	SORT(descendants.all, descendants.count, by_pid);
	return descendants;
}

const struct descendant *descendants_find(const struct descendants *descendants, pid_t pid)
{
	return SEARCH(&pid, descendants->all, descendants->count, by_pid);
}
