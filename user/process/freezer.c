#include "user/process/freezer.h"

#include "user/base/text.h"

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

/* Each line has a number, the controllers of a hierarchy, and a group. Version 2 lists none. */
bool process_is_frozen(const struct process *process)
{
	SCOPED_FILE FILE *file = process_open_file(process, "cgroup");
	char line[PATH_MAX];

	while (file && fgets(line, sizeof(line), file)) {
		char *group = line;

		strsep(&group, ":");

		const char *controllers = strsep(&group, ":");

		if (group && (!*controllers || strstr(controllers, "freezer")) &&
		    is_frozen(strsep(&group, "\n"), !*controllers))
			return true;
	}
	return false;
}
