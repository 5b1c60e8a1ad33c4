/* Reading a process, which is this one or its twin. */
#include "unit.h"

#include "bpf/abi/records.h"
#include "user/allocators/glibc/arenas.h"
#include "user/process/match.h"
#include "user/process/proc_files.h"
#include "user/process/resident.h"
#include "user/remote/kinds.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct window {
	uint64_t start;
	bool resident[64];
};

static void mark_run(void *context, uint64_t start, uint64_t end, enum page_state state)
{
	struct window *window = context;

	for (size_t i = 0; i < ARRAY_SIZE(window->resident); i++)
		window->resident[i] |= window->start + i * page_bytes() - start < end - start;
}

/* A copy of this process, less the sanitizer's 16 TiB of shadow, which takes a minute to read. */
__attribute__((no_sanitize("address"))) static pid_t start_twin(void)
{
	const uint64_t shadow_start = 0x7fff8000, shadow_end = 0x10007fff8000;
	pid_t twin = fork();

	if (!twin) {
		syscall(SYS_munmap, shadow_start, shadow_end - shadow_start);
		syscall(SYS_kill, syscall(SYS_getpid), SIGSTOP);
	}
	waitpid(twin, NULL, WUNTRACED);
	return twin;
}

static void all_ways_find_the_resident_pages(void **state)
{
	struct process twin;
	struct window expected = { 0 };
	size_t size = sizeof(expected.resident) * page_bytes();
	volatile char *pages =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct window scanned = { .start = (uintptr_t)pages }, read = scanned, by_smaps = scanned;

	madvise((void *)pages, size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < ARRAY_SIZE(expected.resident); i += 3) {
		expected.resident[i] = i % 2;
		if (i % 2)
			pages[i * page_bytes()] = 1;
		else
			assert_int_equal(pages[i * page_bytes()], 0);
	}
	assert_null(process_open(&twin, start_twin()));

	bool found = resident_runs(&twin, true, mark_run, &scanned) &&
		     resident_runs_by_smaps(&twin, mark_run, &by_smaps) &&
		     resident_runs_by_reading(&twin, mark_run, &read);

	kill(twin.pid, SIGKILL);
	waitpid(twin.pid, NULL, 0);
	assert_true(found);
	assert_memory_equal(scanned.resident, expected.resident, sizeof(expected.resident));
	assert_memory_equal(read.resident, expected.resident, sizeof(expected.resident));
	assert_memory_equal(by_smaps.resident, expected.resident, sizeof(expected.resident));
	process_close(&twin);
}

static uint64_t longest_step;

/* This takes the place of the C library's. A scan's third and fourth words are its span. */
int ioctl(int fd, unsigned long request,
	  ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	va_list arguments;

	va_start(arguments, request);

	uint64_t *words = va_arg(arguments, uint64_t *);

	va_end(arguments);
	if (_IOC_TYPE(request) == 'f' && _IOC_NR(request) == 16)
		longest_step = MAX(longest_step, words[3] - words[2]);
	return (int)syscall(SYS_ioctl, fd, request, words);
}

static void a_scan_goes_in_short_steps(void **state)
{
	const size_t size = 8192 * MIB;
	char *sparse = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct window last = { .start = (uintptr_t)sparse + size - page_bytes() };
	struct process twin;

	sparse[size - 1] = 1;
	assert_null(process_open(&twin, start_twin()));

	bool found = resident_runs(&twin, false, mark_run, &last);

	kill(twin.pid, SIGKILL);
	waitpid(twin.pid, NULL, 0);
	assert_true(found && last.resident[0]);
	assert_int_equal(longest_step, resident_can_scan() ? 256 * MIB : 0);
	process_close(&twin);
	munmap(sparse, size);
}

static void maps_lines_parse(void **state)
{
	char line[] = "7f00-7f80 r-xs 0000a000 fd:01 42       /opt/a b.so (deleted)\n";
	struct mapping mapping;

	assert_true(mapping_parse(line, &mapping));
	assert_true(mapping.start == 0x7f00 && mapping.file_offset == 0xa000 &&
		    mapping.inode == 42);
	assert_true(mapping.executable && mapping.shared && !mapping.writable);
	assert_string_equal(mapping.path, "/opt/a b.so");
}

struct guess {
	uint64_t address;
	enum memory_kind kind;
};

static void note_kind(void *context, const struct mapping *mapping, enum memory_kind kind)
{
	struct guess *guess = context;

	if (mapping->start == guess->address)
		guess->kind = kind;
}

/* As glibc makes it from 2.42 on, or as it did before where the kernel lacks such guards. */
static void a_stack_is_known_by_its_guard(void **state)
{
	const int install_guard = 102;
	char *area = mmap(NULL, 3 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *stack = area + MIB;
	struct guess guess = { (uintptr_t)stack, MEMORY_FILE };
	struct process self = process_self();

	assert_int_equal(mprotect(stack, MIB, PROT_READ | PROT_WRITE), 0);
	if (madvise(stack, page_bytes(), install_guard))
		assert_int_equal(mprotect(stack - page_bytes(), page_bytes(), PROT_NONE), 0);
	kinds_visit(&self, glibc_arena_end, note_kind, &guess);
	assert_int_equal(guess.kind, MEMORY_THREAD_STACK);
	process_close(&self);
	munmap(area, 3 * MIB);
}

static void cgroups_are_named_for_their_container_or_unit(void **state)
{
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	static const char *const cases[][2] = {
		{ "/", "" },
		{ "/system.slice/shop.service/workers", "shop.service" },
		{ "/user.slice/user@1000.service/app.slice/term.scope", "term.scope" },
		{ "/system.slice/docker-" ID ".scope/init.scope", "container 0123456789ab" },
		{ "/kubepods/burstable/pod12-34/" ID, "container 0123456789ab" },
		{ "/batch/7", "/batch/7" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED char *service = service_of_cgroup(cases[i][0]);

		assert_string_equal(service, cases[i][1]);
	}
}

static void a_lack_of_descriptors_is_named(void **state)
{
	struct rlimit usual, low;
	struct process parent;
	struct error *error;

	getrlimit(RLIMIT_NOFILE, &usual);
	for (low = (struct rlimit){ 0, usual.rlim_max };; low.rlim_cur++) {
		setrlimit(RLIMIT_NOFILE, &low);
		error = process_open(&parent, getppid());
		setrlimit(RLIMIT_NOFILE, &usual);
		if (!error)
			break;
		assert_int_equal(error->number, EMFILE);
		error_destroy(error);
	}
	assert_true(low.rlim_cur > 0);
	process_close(&parent);
}

static void a_shadow_stack_that_is_locked_off_is_off(void **unused)
{
	assert_true(status_has_shadow_stack("\nx86_Thread_features:\tshstk wrss\n"));
	assert_false(status_has_shadow_stack(
		"\nx86_Thread_features:\t\nx86_Thread_features_locked:\tshstk\n"));
}

RUN_TESTS(TEST(a_shadow_stack_that_is_locked_off_is_off), TEST(all_ways_find_the_resident_pages),
	  TEST(a_scan_goes_in_short_steps), TEST(maps_lines_parse),
	  TEST(a_stack_is_known_by_its_guard), TEST(cgroups_are_named_for_their_container_or_unit),
	  TEST(a_lack_of_descriptors_is_named))
