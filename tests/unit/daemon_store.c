/* What the state directory keeps, and how often a death is saved. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/daemon/store.h"
#include "user/daemon/throttle.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>

#define NOON 1800014400
#define HOUR 3600

static const struct retention limits = { MIB, SECOND * 24 * HOUR };

static int open_store(void **state)
{
	*state = NEW(struct store);
	return store_open(*state, mkdtemp(xstrdup("/tmp/allocbpf-store-XXXXXX"))) != NULL;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static int remove_store(void **state)
{
	SCOPED struct store *store = *state;
	SCOPED char *path = (char *)store->path;

	store_close(store);
	return nftw(path, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

static void make_file(const struct store *store, const char *name, uint64_t size)
{
	SCOPED_FD int fd = openat(store->directory, name, O_CREAT | O_WRONLY | O_CLOEXEC, 0600);

	assert_int_equal(ftruncate(fd, (off_t)size), 0);
}

static uint64_t save(const struct store *store, time_t time, enum occasion occasion,
		     const char *process, uint64_t size)
{
	SCOPED char *path = store_path_for(store, time, occasion, process, 7);

	make_file(store, path, size);
	return store_prune(store, limits, time, path);
}

static size_t count_files(const struct store *store, const char *pattern)
{
	SCOPED char *whole = xasprintf("%s/%s", store->path, pattern);
	glob_t found;
	size_t count = glob(whole, 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

static void a_name_says_what_happened_and_is_safe(void **state)
{
	SCOPED char *path = store_path_for(*state, NOON, OCCASION_OOM, "../a b\n-c\xff", 41);

	assert_string_equal(path_name(path), "20270115T120000Z-oom-.._a_b_-c_-41.allocbpf");
}

static void only_old_profiles_of_ours_are_deleted(void **state)
{
	static const char *const foreign[] = {
		"notes.txt",
		"mine.allocbpf",
		"20010101T000000Z-oom-a-1.allocbpf.bak",
		"20010101T000000Z-keep-a-1.allocbpf",
		"20010101T000000Z-oom-a-copy.allocbpf",
		"20010101T000000Z-oom-a b-1.allocbpf",
		"20010101T000000Z-oom-1.allocbpf",
		"20010101T000000Z-",
	};

	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		make_file(*state, foreign[i], 2 * MIB);
	save(*state, NOON, OCCASION_CRASH, "a-1", 10);
	assert_int_equal(save(*state, NOON + 24 * HOUR, OCCASION_OOM, "b", 20), 30);
	assert_int_equal(store_prune(*state, limits, NOON + 25 * HOUR, NULL), 20);
	assert_int_equal(count_files(*state, "*"), ARRAY_SIZE(foreign) + 1);
}

static void a_crash_loop_pushes_out_only_its_own(void **state)
{
	save(*state, NOON, OCCASION_OOM, "large", 600 * KIB);
	save(*state, NOON, OCCASION_CRASH, "once", 100 * KIB);
	for (int i = 1; i <= 100; i++)
		assert_true(save(*state, NOON + i, OCCASION_CRASH, "loop", 30 * KIB) <=
			    limits.size);
	assert_int_equal(count_files(*state, "*-large-*") + count_files(*state, "*-once-*"), 2);
	assert_int_equal(count_files(*state, "*-loop-*"), 10);
	assert_int_equal(
		count_files(*state, "*T12013[1-9]Z-*") + count_files(*state, "*T120140Z-*"), 10);
}

static void a_loop_under_new_names_spares_the_other_occasions(void **state)
{
	save(*state, NOON, OCCASION_OOM, "first", 100 * KIB);
	save(*state, NOON + 1, OCCASION_OOM, "first", 100 * KIB);
	for (int i = 2; i < 100; i++) {
		SCOPED char *name = xasprintf("job%d", i);

		assert_true(save(*state, NOON + i, OCCASION_CRASH, name, 30 * KIB) <= limits.size);
	}
	assert_int_equal(count_files(*state, "*-first-*"), 2);
	assert_int_equal(count_files(*state, "*-job99-*"), 1);
}

static void one_that_could_never_fit_costs_no_other(void **state)
{
	save(*state, NOON, OCCASION_CRASH, "small", KIB);
	assert_int_equal(save(*state, NOON + 1, OCCASION_OOM, "huge", 2 * MIB), KIB);
	assert_int_equal(save(*state, NOON + 2, OCCASION_OOM, "full", MIB), MIB);
}

static void tiny_profiles_are_limited_in_number(void **state)
{
	for (int i = 0; i < 2 * MAX_KEPT_PROFILES; i++) {
		SCOPED char *path = store_path_for(*state, NOON, OCCASION_ENDED, "tiny", i + 1);

		make_file(*state, path, 1);
	}
	assert_in_range(store_prune(*state, limits, NOON, NULL), MAX_KEPT_PROFILES - 1,
			MAX_KEPT_PROFILES);
}

static void a_repeated_death_is_saved_once_a_minute(void **unused)
{
	struct throttle throttle = { 0 };
	uint64_t others = 1000;
	unsigned passed = 0, closings = 0;

	for (uint64_t second = 1; second <= HOUR; second++) {
		enum throttle_result result = throttle_ask(&throttle, 1, second * SECOND);

		passed += result == THROTTLE_ALLOWED;
		closings += result == THROTTLE_FIRST_REFUSAL;
		/* Once it is known to repeat, no number of others makes it forgotten. */
		for (int i = 0; closings && i < 100; i++)
			assert_int_equal(throttle_ask(&throttle, others++, second * SECOND),
					 THROTTLE_ALLOWED);
	}
	assert_int_equal(passed, THROTTLE_BURST + 59);
	assert_int_equal(closings, 60);
}

#define IN_STORE(name) cmocka_unit_test_setup_teardown(name, open_store, remove_store)

RUN_TESTS(IN_STORE(a_name_says_what_happened_and_is_safe),
	  IN_STORE(only_old_profiles_of_ours_are_deleted),
	  IN_STORE(a_crash_loop_pushes_out_only_its_own),
	  IN_STORE(a_loop_under_new_names_spares_the_other_occasions),
	  IN_STORE(one_that_could_never_fit_costs_no_other),
	  IN_STORE(tiny_profiles_are_limited_in_number),
	  TEST(a_repeated_death_is_saved_once_a_minute))
