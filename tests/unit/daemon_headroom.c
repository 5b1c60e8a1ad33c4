/* Reading limits, from made-up copies of the kernel's files. */
#include "unit.h"

#include "user/daemon/headroom.h"

#include <ftw.h>
#include <inttypes.h>
#include <sys/stat.h>

#define V1_UNLIMITED "9223372036854771712\n"

static char root[64];

static void put(const char *name, const char *text)
{
	SCOPED char *path = xasprintf("%s/%s", root, name);

	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}

	SCOPED_FILE FILE *file = fopen(path, "w");

	fputs(text, file);
}

static void put_in_cgroup(const char *name, const char *text)
{
	SCOPED char *path = xasprintf("sys/fs/cgroup/%s", name);

	put(path, text);
}

static void put_mebibytes(const char *name, uint64_t count)
{
	SCOPED char *text = xasprintf("%" PRIu64 "\n", count * MIB);

	put_in_cgroup(name, text);
}

/* In MiB, of 1,000 of memory. */
static void put_machine(int available, int swap, int free_swap)
{
	SCOPED char *text = xasprintf("MemTotal: %d kB\nMemFree: 4 kB\nMemAvailable:  %d kB\n"
				      "SwapTotal: %d kB\nSwapFree: %d kB\n",
				      1000 << 10, available << 10, swap << 10, free_swap << 10);

	put("proc/meminfo", text);
}

static int set_up(void **unused)
{
	snprintf(root, sizeof(root), "/tmp/allocbpf-headroom-XXXXXX");
	if (!mkdtemp(root))
		return 1;
	put_machine(800, 0, 0);
	return 0;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static int tear_down(void **unused)
{
	return nftw(root, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

static const struct cgroups shop = { .unified = "/slice/shop" };

static uint64_t room(const struct cgroups *cgroups)
{
	return headroom_read(root, cgroups).bytes / MIB;
}

static void the_nearest_limit_counts(void **unused)
{
	put_in_cgroup("slice/shop/memory.max", "max\n");
	put_mebibytes("slice/shop/memory.current", 50);
	assert_int_equal(room(&shop), 800);
	put_mebibytes("slice/shop/memory.max", 200);
	assert_int_equal(room(&shop), 150);
	put_mebibytes("slice/memory.max", 500);
	put_mebibytes("slice/memory.current", 400);
	assert_int_equal(room(&shop), 100);
	put_mebibytes("slice/shop/memory.high", 40);
	assert_int_equal(room(&shop), 0);
	assert_int_equal(room(&(struct cgroups){ .unified = "/slice/removed" }), 100);
	put_machine(30, 0, 0);
	assert_int_equal(room(&(struct cgroups){ .unified = "/slice/removed" }), 30);
}

static void the_page_cache_and_swap_are_room(void **unused)
{
	put_mebibytes("slice/shop/memory.max", 100);
	put_mebibytes("slice/shop/memory.current", 100);
	put_in_cgroup("slice/shop/memory.stat",
		      "anon 5\nfile 99999999\ninactive_file 10485760\nactive_file 20971520\n");
	assert_int_equal(room(&shop), 30);
	put_machine(800, 500, 400);
	assert_int_equal(room(&shop), 430);
	put_mebibytes("slice/memory.swap.max", 64);
	put_mebibytes("slice/memory.swap.current", 60);
	assert_int_equal(room(&shop), 34);
}

static void the_first_version_of_cgroups_is_understood(void **unused)
{
	const struct cgroups old = { "", "/jobs/one" };

	put_machine(800, 500, 400);
	put_in_cgroup("memory/jobs/one/memory.limit_in_bytes", V1_UNLIMITED);
	put_mebibytes("memory/jobs/memory.limit_in_bytes", 100);
	put_mebibytes("memory/jobs/memory.usage_in_bytes", 90);
	put_in_cgroup("memory/jobs/memory.stat",
		      "active_file 1048576\ntotal_active_file 5242880\n");
	assert_int_equal(room(&old), 415);
	put_mebibytes("memory/jobs/memory.memsw.limit_in_bytes", 150);
	put_mebibytes("memory/jobs/memory.memsw.usage_in_bytes", 120);
	assert_int_equal(room(&old), 35);
}

static void memory_was_short_if_it_was_full_before_the_death(void **unused)
{
	put_mebibytes("slice/shop/memory.max", 100);
	put_mebibytes("slice/shop/memory.current", 10);
	assert_false(memory_was_short(root, &shop, 50 * MIB));
	assert_true(memory_was_short(root, &shop, 85 * MIB));
	/* The machine may be short while the cgroup, whose limit is nearer, is not. */
	put_machine(120, 0, 0);
	assert_true(memory_was_short(root, &shop, 30 * MIB));
	put_machine(120, 1000, 1000);
	assert_false(memory_was_short(root, &(struct cgroups){ 0 }, 30 * MIB));
}

static void memory_was_short_if_tasks_were_stalled(void **unused)
{
	put("proc/pressure/memory", "some avg10=2.50 avg60=70.00 avg300=70.00 total=1\n");
	assert_false(memory_was_short(root, &shop, 0));
	put_in_cgroup("slice/memory.pressure", "some avg10=55.10 avg60=1.00 avg300=0.00 total=1\n");
	assert_true(memory_was_short(root, &shop, 0));
	assert_false(memory_was_short(root, &(struct cgroups){ .unified = "/other" }, 0));
}

#define IN_ROOT(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(IN_ROOT(the_nearest_limit_counts), IN_ROOT(the_page_cache_and_swap_are_room),
	  IN_ROOT(the_first_version_of_cgroups_is_understood),
	  IN_ROOT(memory_was_short_if_it_was_full_before_the_death),
	  IN_ROOT(memory_was_short_if_tasks_were_stalled))
