#include "user/daemon/store.h"

#include "user/base/clock.h"
#include "user/base/replace.h"
#include "user/base/text.h"
#include "user/saved/saved.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define TIME_LENGTH (sizeof("20260131T140211Z") - 1)

struct kept {
	char *file;
	time_t time;
	struct timespec written;
	enum occasion occasion;
	char process[THREAD_NAME_SIZE];
	uint64_t size;
	uint64_t weight; /* what it counts for against the limit */
};

struct inventory {
	struct kept *all; /* by occasion, then process, then age, the oldest first */
	size_t count;
	const char *newest;
};

#define OCCASION_WORD(name, word) word,
const char *const occasion_words[] = { OCCASIONS(OCCASION_WORD) };

static DIR *open_listing(const struct store *store)
{
	int fd = openat(store->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

static void remove_drafts(const struct store *store)
{
	DIR *listing = open_listing(store);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (!fnmatch(DRAFT_NAME("*"), entry->d_name, 0))
			unlinkat(store->directory, entry->d_name, 0);
	closedir(listing);
}

struct error *store_open(struct store *store, const char *path)
{
	*store = (struct store){ path, -1 };
	if (!mkdir(path, 0700) || errno == EEXIST)
		store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->directory < 0)
		return error_from_errno("Give --state-dir a directory, or a new name in one.",
					"cannot use %s", path);
	if (flock(store->directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_new("Stop that one, or give this one its own --state-dir.",
				 "another daemon is using %s", path);
	remove_drafts(store);

	SCOPED char *profile = xasprintf("%s/profile" SAVED_ENDING, path);

	return file_check_replaceable(profile);
}

void store_close(struct store *store)
{
	close_scoped(&store->directory);
	store->directory = -1;
}

char *store_path_for(const struct store *store, time_t time, enum occasion occasion,
		     const char *process, int pid)
{
	SCOPED char *name = xstrndup(*process ? process : "_", THREAD_NAME_SIZE - 1);
	char stamp[TIME_LENGTH + 1] = "";
	struct tm parts;

	for (char *each = name; *each; each++)
		if (!isalnum((unsigned char)*each) && !strchr("_.-", *each))
			*each = '_';
	strftime(stamp, sizeof(stamp), TIME_FORMAT, gmtime_r(&time, &parts));
	return xasprintf("%s/%s-%s-%s-%d" SAVED_ENDING, store->path, stamp,
			 occasion_words[occasion], name, pid);
}

/* A name is ours only if we would write it just so. */
static bool read_name(const struct store *store, const char *file, struct kept *kept)
{
	struct tm parts = { 0 };
	const char *stamp_end = strptime(file, TIME_FORMAT "-", &parts);
	const char *process = stamp_end ? strchr(stamp_end, '-') : NULL, *pid = strrchr(file, '-');

	if (!process || pid <= process)
		return false;
	kept->time = timegm(&parts);
	snprintf(kept->process, sizeof(kept->process), "%.*s", (int)(pid - process - 1),
		 process + 1);
	for (kept->occasion = 0; kept->occasion < OCCASION_COUNT; kept->occasion++) {
		SCOPED char *path = store_path_for(store, kept->time, kept->occasion, kept->process,
						   (int)strtol(pid + 1, NULL, 10));

		if (!strcmp(path_name(path), file))
			return true;
	}
	return false;
}

static int by_age(const struct kept *left, const struct kept *right)
{
	return COMPARE(left->time, right->time)
		       ?: COMPARE(left->written.tv_nsec, right->written.tv_nsec);
}

static int by_group(const void *left_kept, const void *right_kept)
{
	const struct kept *left = left_kept, *right = right_kept;

	return COMPARE(left->occasion, right->occasion) ?: strcmp(left->process, right->process) ?: by_age(left, right);
}

/* What is too old, or could never fit, goes at once. */
static void fill(struct inventory *inventory, const struct store *store, struct retention limits,
		 time_t time)
{
	DIR *listing = open_listing(store);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct kept kept;
		struct stat status;

		if (!read_name(store, entry->d_name, &kept) ||
		    fstatat(store->directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		kept.size = status.st_size;
		if (kept.size > limits.size || difftime(time, kept.time) > in_seconds(limits.age)) {
			unlinkat(store->directory, entry->d_name, 0);
			continue;
		}
		kept.file = xstrdup(entry->d_name);
		kept.written = status.st_mtim;
		kept.weight = MAX(kept.size, howmany(limits.size, MAX_KEPT_PROFILES));
		*APPEND(inventory->all, inventory->count) = kept;
	}
	closedir(listing);
	SORT(inventory->all, inventory->count, by_group);
}

static bool may_go(const struct inventory *inventory, const struct kept *kept)
{
	return !inventory->newest || strcmp(kept->file, inventory->newest) != 0;
}

/* An occasion's largest profile is not held against it, so many small ones cannot push out one
 * that is large. OCCASION_COUNT if nothing may go. */
static enum occasion most_wasteful_occasion(const struct inventory *inventory)
{
	struct {
		uint64_t rest, largest;
		bool can_give;
	} of[OCCASION_COUNT + 1] = { 0 };
	enum occasion worst = OCCASION_COUNT;

	for (size_t i = 0; i < inventory->count; i++) {
		const struct kept *kept = &inventory->all[i];

		of[kept->occasion].rest += MIN(kept->weight, of[kept->occasion].largest);
		of[kept->occasion].largest = MAX(kept->weight, of[kept->occasion].largest);
		of[kept->occasion].can_give |= may_go(inventory, kept);
	}
	/* The least significant occasions come last, and lose a tie. */
	for (enum occasion occasion = 0; occasion < OCCASION_COUNT; occasion++)
		if (of[occasion].can_give && of[occasion].rest >= of[worst].rest)
			worst = occasion;
	return worst;
}

/* Within that occasion, the oldest of the process whose earlier profiles take the most; or, where
 * each process has only one, the oldest of all. NULL if nothing may go. */
static struct kept *choose_victim(const struct inventory *inventory)
{
	enum occasion occasion = most_wasteful_occasion(inventory);
	struct kept *repeated = NULL, *oldest = NULL, *first = NULL;
	uint64_t most = 0, earlier = 0;

	for (size_t i = 0; i < inventory->count; i++) {
		struct kept *kept = &inventory->all[i];

		if (kept->occasion != occasion)
			continue;
		if (!first || strcmp(kept->process, first->process) != 0) {
			first = kept;
			earlier = 0;
		}
		if (earlier > most && may_go(inventory, first)) {
			most = earlier;
			repeated = first;
		}
		earlier += kept->weight;
		if (may_go(inventory, kept) && (!oldest || by_age(kept, oldest) < 0))
			oldest = kept;
	}
	return repeated ?: oldest;
}

uint64_t store_prune(const struct store *store, struct retention limits, time_t time,
		     const char *newest)
{
	struct inventory inventory = { .newest = newest ? path_name(newest) : NULL };
	uint64_t weight = 0, size = 0;

	fill(&inventory, store, limits, time);
	for (size_t i = 0; i < inventory.count; i++)
		weight += inventory.all[i].weight;
	for (struct kept *victim; weight > limits.size && (victim = choose_victim(&inventory));) {
		unlinkat(store->directory, victim->file, 0);
		weight -= victim->weight;
		free(victim->file);
		memmove(victim, victim + 1,
			(inventory.all + --inventory.count - victim) * sizeof(*victim));
	}
	for (size_t i = 0; i < inventory.count; i++) {
		size += inventory.all[i].size;
		free(inventory.all[i].file);
	}
	free(inventory.all);
	return size;
}
