#include "user/daemon/headroom.h"

#include "user/base/text.h"
#include "user/process/proc_files.h"

#include <fcntl.h>
#include <string.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The second version says "max", and the first a number above this. */
#define UNLIMITED (1ULL << 62)

/* earlyoom and systemd-oomd act at 10% by default. What others have freed since needs a margin. */
#define SHORT_PERCENT 15

/* Of the last ten seconds. systemd-oomd acts at 60% by default, and is often set lower. */
#define STALLED_PERCENT 10

static void replace(char **path, const char *new_path)
{
	free(*path);
	*path = xstrdup(strcmp(new_path, "/") ? new_path : "");
}

void cgroups_read(struct cgroups *cgroups, const struct process *process)
{
	SCOPED_FILE FILE *file = proc_open(process->directory, "cgroup");

	for (struct cgroup_line line; proc_next_cgroup(file, &line);)
		if (!*line.controllers)
			replace(&cgroups->unified, line.path);
		else if (strstr(line.controllers, "memory"))
			replace(&cgroups->memory_v1, line.path);
}

void cgroups_deinit(struct cgroups *cgroups)
{
	free(cgroups->unified);
	free(cgroups->memory_v1);
}

/* The sum of the numbers that follow KEYS, a list that ends with NULL, each at the start of a line.
 * OTHERWISE if there is none. */
static uint64_t read_sum(const char *directory, const char *name, const char *const *keys,
			 uint64_t otherwise)
{
	SCOPED char *path = xasprintf("%s/%s", directory, name);
	SCOPED_FILE FILE *file = proc_open(AT_FDCWD, path);
	bool found = false;
	uint64_t sum = 0;
	char line[128], *end;

	while (file && fgets(line, sizeof(line), file)) {
		for (const char *const *key = keys; *key; key++) {
			if (!starts_with(line, *key))
				continue;
			sum += strtoull(line + strlen(*key), &end, 10);
			found |= end != line + strlen(*key);
		}
	}
	return found ? sum : otherwise;
}

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static uint64_t read_number(const char *directory, const char *name, uint64_t otherwise)
{
	return read_sum(directory, name, KEYS(""), otherwise);
}

/* The nearest limit of each kind that has been met so far. */
enum resource { MEMORY, SWAP, MEMORY_AND_SWAP, RESOURCE_COUNT };

/* Above memory.high a process is held up until it is as good as dead, or is killed for that. */
static const struct {
	const char *limit, *usage;
	enum resource resource;
} limit_files[] = {
	{ "memory.max", "memory.current", MEMORY },
	{ "memory.high", "memory.current", MEMORY },
	{ "memory.swap.max", "memory.swap.current", SWAP },
	{ "memory.limit_in_bytes", "memory.usage_in_bytes", MEMORY },
	{ "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes", MEMORY_AND_SWAP },
};

static void take_nearer(struct headroom *nearest, struct headroom other)
{
	if (other.bytes < nearest->bytes)
		*nearest = other;
}

static void read_cgroup(const char *directory, bool is_v1, struct headroom nearest[RESOURCE_COUNT])
{
	const char *const *cache =
		is_v1 ? KEYS("total_active_file ", "total_inactive_file ")
		      : KEYS("active_file ", "inactive_file ", "slab_reclaimable ");

	for (size_t i = 0; i < ARRAY_SIZE(limit_files); i++) {
		uint64_t limit = read_number(directory, limit_files[i].limit, UNLIMITED);

		if (limit >= UNLIMITED)
			continue;

		uint64_t used = read_number(directory, limit_files[i].usage, 0);

		if (limit_files[i].resource != SWAP)
			used = excess(used, read_sum(directory, "memory.stat", cache, 0));
		take_nearer(&nearest[limit_files[i].resource],
			    (struct headroom){ excess(limit, used), limit });
	}
}

/* Takes the last name off DIRECTORY, unless that is the root of the hierarchy. */
static bool go_up(char *directory, size_t root_length)
{
	char *slash = strrchr(directory + root_length, '/');

	if (slash)
		*slash = '\0';
	return slash;
}

static uint64_t read_meminfo(const char *root, const char *key, uint64_t otherwise)
{
	return KIB * read_sum(root, "proc/meminfo", KEYS(key), otherwise / KIB);
}

struct headroom headroom_read(const char *root, const struct cgroups *cgroups)
{
	struct headroom nearest[RESOURCE_COUNT] = {
		[MEMORY] = { read_meminfo(root, "MemAvailable:", UNLIMITED),
			     read_meminfo(root, "MemTotal:", UNLIMITED) },
		[SWAP] = { read_meminfo(root, "SwapFree:", 0),
			   read_meminfo(root, "SwapTotal:", 0) },
		[MEMORY_AND_SWAP] = { UINT64_MAX, UINT64_MAX },
	};
	const char *path = cgroups->memory_v1 ?: cgroups->unified;
	SCOPED char *directory = xasprintf("%s" CGROUP_ROOT "%s%s", root,
					   cgroups->memory_v1 ? "/memory" : "", path ?: "");

	if (path) {
		size_t root_length = strlen(directory) - strlen(path);

		do
			read_cgroup(directory, cgroups->memory_v1, nearest);
		while (go_up(directory, root_length));
	}
	take_nearer(&nearest[MEMORY_AND_SWAP],
		    (struct headroom){ nearest[MEMORY].bytes + nearest[SWAP].bytes,
				       nearest[MEMORY].limit + nearest[SWAP].limit });
	return nearest[MEMORY_AND_SWAP];
}

static bool is_stalled(const char *directory, const char *name)
{
	return read_sum(directory, name, KEYS("some avg10="), 0) >= STALLED_PERCENT;
}

static bool was_full(struct headroom headroom, uint64_t freed)
{
	return excess(headroom.bytes, freed) < headroom.limit / 100 * SHORT_PERCENT;
}

bool memory_was_short(const char *root, const struct cgroups *cgroups, uint64_t freed)
{
	SCOPED char *directory = xasprintf("%s" CGROUP_ROOT "%s", root, cgroups->unified ?: "");
	bool stalled = is_stalled(root, "proc/pressure/memory");

	do
		stalled |= is_stalled(directory, "memory.pressure");
	while (go_up(directory, strlen(root) + strlen(CGROUP_ROOT)));
	return stalled || was_full(headroom_read(root, &(struct cgroups){ 0 }), freed) ||
	       was_full(headroom_read(root, cgroups), freed);
}
