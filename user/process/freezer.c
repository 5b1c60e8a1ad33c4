#include "user/process/freezer.h"

#include "user/base/text.h"
#include "user/process/proc_files.h"

#include <mntent.h>
#include <string.h>

static bool has_line(const char *mount, const char *group, const char *name, const char *start)
{
	SCOPED char *path = concat(mount, group, "/", name, NULL);
	SCOPED_FILE FILE *file = fopen(path, "re");
	char line[64];

	while (file && fgets(line, sizeof(line), file))
		if (starts_with(line, start))
			return true;
	return false;
}

/* In both versions, a group also shows as frozen if one above it is. */
static bool is_frozen(const char *group, bool is_version_2)
{
	SCOPED_FILE FILE *mounts = fopen("/proc/self/mounts", "re");
	char words[PATH_MAX];
	struct mntent mount;
	bool frozen = false;

	while (mounts && !frozen && getmntent_r(mounts, &mount, words, sizeof(words))) {
		if (is_version_2 && !strcmp(mount.mnt_type, "cgroup2"))
			frozen = has_line(mount.mnt_dir, group, "cgroup.events", "frozen 1") ||
				 has_line(mount.mnt_dir, group, "cgroup.freeze", "1");
		else if (!is_version_2 && !strcmp(mount.mnt_type, "cgroup") &&
			 hasmntopt(&mount, "freezer"))
			frozen = has_line(mount.mnt_dir, group, "freezer.state", "FROZEN") ||
				 has_line(mount.mnt_dir, group, "freezer.state", "FREEZING");
	}
	return frozen;
}

bool process_is_frozen(const struct process *process)
{
	SCOPED_FILE FILE *file = process_open_file(process, "cgroup");

	for (struct cgroup_line line; proc_next_cgroup(file, &line);)
		if ((!*line.controllers || strstr(line.controllers, "freezer")) &&
		    is_frozen(line.path, !*line.controllers))
			return true;
	return false;
}
