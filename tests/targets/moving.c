/* Copies and moves the code of its allocator, in the ways that programs do to get huge pages or to
 * hook a function, and then goes on allocating.
 *
 * In the environment, THREADS has other threads allocate all the while, or with CROWD all at once
 * as soon as there is a copy to run. PAUSE makes it say "copied"
 * and wait once the copy has been made, and FORK leaves the rest to a child at that point. CALLER
 * has it move its own code instead, and EARLY has it do all that before it says "ready". With
 * TRAPS it has breakpoints of its own, and with BLOCKED its threads block SIGTRAP while they run
 * the copy. TOGGLE has it first change the protection of other memory, many times. LD_PRELOAD, if
 * set, names movable.so. */
#include "target.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define RW (PROT_READ | PROT_WRITE)
#define RX (PROT_READ | PROT_EXEC)
#define RWX (RW | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define HUGE_PAGE (2L << 20)
#define PROLOGUE_BYTES 14
#define HANDED_FD 100

typedef void *allocator(size_t size);

static struct {
	char *start, *pristine;
	size_t size;
	struct {
		char *start, *end;
	} object; /* all of its segments */
} code;

static allocator *_Atomic allocate;
static atomic_int own_traps, hooked_calls;
static int runs_anywhere; /* the C library's code does not run away from its data */

/* The C library may be what is being moved. */
static char *call(long number, long a, long b, long c, long d, long e)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	require(number >= 0);
	return (char *)number;
}

static char *copy(char *to, const char *from, size_t size)
{
	char *start = to;

	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size)::"memory");
	return start;
}

static char *map(char *at, int protection, int flags, int fd)
{
	return call(SYS_mmap, (long)at, (long)code.size, protection, flags | (at ? MAP_FIXED : 0),
		    fd);
}

static char *protect(char *start, int protection)
{
	call(SYS_mprotect, (long)start, (long)code.size, protection, 0, 0);
	return start;
}

static void move(char *from, char *to)
{
	call(SYS_mremap, (long)from, (long)code.size, (long)code.size,
	     MREMAP_MAYMOVE | MREMAP_FIXED, (long)to);
}

static void after_copying(void)
{
	int status;
	pid_t child = getenv("FORK") ? fork() : 0;

	if (child)
		_exit(waitpid(child, &status, 0) != child || status);
	if (getenv("PAUSE"))
		say_and_wait("copied\n");
}

static char *copy_code(char *to)
{
	copy(to, code.start, code.size);
	after_copying();
	return to;
}

/* With TRAMPOLINES, the padding between functions may differ: those of a gate stay there. */
static void expect_pristine(const char *start)
{
	static const char padding[] = "\x66\x2e\x0f\x1f\x40\x44\x80\x84\x90";

	for (size_t i = 0; i < code.size; i++)
		require(start[i] == code.pristine[i] ||
			(getenv("TRAMPOLINES") &&
			 memchr(padding, code.pristine[i], sizeof(padding))));
}

static void run_at(char *start)
{
	if (runs_anywhere)
		allocate = (allocator *)(start + ((char *)malloc - code.start));
	else
		expect_pristine(start);
}

static void remap(void)
{
	move(protect(copy_code(map(NULL, RW, ANONYMOUS, -1)), RX), code.start);
	expect_pristine(code.start);
}

static void copy_back_writable(void)
{
	char *spare = copy_code(map(NULL, RW, ANONYMOUS, -1));

	copy(map(code.start, RWX, ANONYMOUS, -1), spare, code.size);
}

static void copy_back(void)
{
	copy_back_writable();
	expect_pristine(protect(code.start, RX));
}

static int copy_to_file(void)
{
	int fd = memfd_create("text", MFD_ALLOW_SEALING);

	require(write(fd, code.start, code.size) == (ssize_t)code.size);
	after_copying();
	return fd;
}

static void memory_file(void)
{
	expect_pristine(map(code.start, RX, MAP_PRIVATE, copy_to_file()));
}

static void sealed_file(void)
{
	int fd = copy_to_file();

	require(!fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	expect_pristine(map(code.start, RX, MAP_SHARED, fd));
}

static void from_disk(void)
{
	move(protect(copy(map(NULL, RW, ANONYMOUS, -1), code.pristine, code.size), RX), code.start);
}

static void elsewhere(void)
{
	run_at(protect(copy_code(map(NULL, RW, ANONYMOUS, -1)), RX));
}

static void elsewhere_writable(void)
{
	run_at(copy_code(map(NULL, RWX, ANONYMOUS, -1)));
}

static void open_for_a_while(void)
{
	char *start = map(NULL, RWX, ANONYMOUS, -1);

	say_and_wait("open\n");
	protect(start, RX);
}

static void two_views(void)
{
	int fd = memfd_create("text", 0);

	require(!ftruncate(fd, (off_t)code.size));

	char *to_run = map(NULL, RX, MAP_SHARED, fd);

	copy_code(map(NULL, RW, MAP_SHARED, fd));
	if (runs_anywhere)
		((void (*)(void *))(to_run + ((char *)free - code.start)))(NULL);
	run_at(to_run);
}

static void huge_file(void)
{
	int fd = memfd_create("text", MFD_HUGETLB);

	require(!ftruncate(fd, HUGE_PAGE));
	copy_code(call(SYS_mmap, 0, HUGE_PAGE, RW, MAP_SHARED, fd));
	run_at(call(SYS_mmap, 0, HUGE_PAGE, RX, MAP_PRIVATE, fd));
}

/* The file's own mapping goes away and comes back. */
static void there_and_back(void)
{
	char *there = map(NULL, PROT_NONE, ANONYMOUS, -1);

	move(code.start, there);
	if (runs_anywhere)
		use(((allocator *)(there + ((char *)malloc - code.start)))(1000));
	move(there, code.start);
}

static void writable(void)
{
	expect_pristine(protect(code.start, RWX));
	protect(code.start, RX);
}

static allocator *unhooked;

static void *hook(size_t size)
{
	hooked_calls++;
	return unhooked(size);
}

static void write_jump(char *at, const void *to)
{
	copy(copy(at, "\xff\x25\0\0\0", 6) + 6, (const char *)&to, sizeof(to));
}

/* The kernel places its uprobes anew whenever it splits a mapping. */
static void split_code(void)
{
	call(SYS_madvise, (long)(code.start + code.size - 4096), 4096, MADV_DONTDUMP, 0, 0);
	call(SYS_madvise, (long)code.start, (long)code.size, MADV_DODUMP, 0, 0);
}

static void hook_malloc(void)
{
	char *trampoline = map(NULL, RWX, ANONYMOUS, -1), *entry = (char *)malloc;

	write_jump(copy(trampoline, entry, PROLOGUE_BYTES) + PROLOGUE_BYTES,
		   entry + PROLOGUE_BYTES);
	unhooked = (allocator *)trampoline;
	protect(code.start, RWX);
	write_jump(entry, hook);
	protect(code.start, RX);
	split_code();
	require(!memcmp(trampoline, code.pristine + (entry - code.start), PROLOGUE_BYTES));
	require(allocate(1) && hooked_calls);
}

static void hook_and_unhook(void)
{
	static char saved[PROLOGUE_BYTES];
	char *entry = (char *)malloc;

	copy(saved, entry, sizeof(saved));
	protect(code.start, RWX);
	write_jump(entry, hook);
	protect(code.start, RX);
	say_and_wait("hooked\n");
	protect(code.start, RWX);
	copy(entry, saved, sizeof(saved));
	expect_pristine(protect(code.start, RX));
}

/* The addresses in these jumps have a breakpoint's byte where the probes were. They are never
 * run. Making the code writable again has the guard look at those places once more. */
static void hook_like_breakpoints(void)
{
	char *entry = (char *)malloc, jumps[PROLOGUE_BYTES * 3], saved[sizeof(jumps)];

	memset(jumps, 0xcc, sizeof(jumps));
	for (size_t i = 0; i < sizeof(jumps); i += 5)
		jumps[i] = (char)0xe9;
	for (int shift = 1; shift <= 2; shift++) {
		protect(code.start, RWX);
		copy(saved, entry - shift, sizeof(saved));
		copy(entry - shift, jumps, sizeof(jumps));
		protect(code.start, RX);
		protect(code.start, RWX);
		require(!memcmp(entry - shift, jumps, sizeof(jumps)));
		copy(entry - shift, saved, sizeof(saved));
	}
}

static void discard(void)
{
	call(SYS_madvise, (long)code.start, (long)code.size, MADV_DONTNEED, 0, 0);
}

static void discard_and_exit(void)
{
	discard();
	use(malloc(3000));
	_exit(0);
}

/* Hands a copy of the code, with the breakpoints, to an image that never maps the library. */
static void exec_with_copy(void)
{
	require(dup2(copy_to_file(), HANDED_FD) == HANDED_FD && !unsetenv("LD_PRELOAD"));
	require(!execl("/proc/self/exe", "moving", "take-copy", NULL));
}

static void take_copy(void)
{
	char as_handed[4096];

	require(pread(HANDED_FD, as_handed, sizeof(as_handed), 0) == sizeof(as_handed));

	char *start = copy(map(NULL, RW, ANONYMOUS, -1), as_handed, sizeof(as_handed));

	require(!memcmp(protect(start, RX), as_handed, sizeof(as_handed)));
}

/* The library is gone by the time that its copy becomes executable. */
static void unmap_original(void)
{
	char *start = copy_code(map(NULL, RW, ANONYMOUS, -1));

	call(SYS_munmap, (long)code.object.start, code.object.end - code.object.start, 0, 0, 0);
	expect_pristine(protect(start, RX));
	say_and_wait("done\n");
	_exit(0);
}

static void jump_wildly(void)
{
	((void (*)(void))map(NULL, PROT_NONE, ANONYMOUS, -1))();
}

static void nothing(void)
{
}

/* None of these pages has probes: one of a data file, the first of the allocator's own file, and
 * one such as a JIT compiler has. */
static void toggle_other_memory(void)
{
	char *data = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open("/etc/passwd", O_RDONLY), 0);
	char *generated = mmap(NULL, 4096, RW, ANONYMOUS, -1, 0);

	for (int i = 0; i < 20000; i++) {
		require(!mprotect(data, 4096, RW) && !mprotect(data, 4096, PROT_READ));
		require(!mprotect(generated, 4096, RW) && !mprotect(generated, 4096, RX));
		require(!mprotect(code.object.start, 4096, RW) &&
			!mprotect(code.object.start, 4096, PROT_READ));
	}
}

static void count_trap(int number)
{
	own_traps++;
}

/* Its own breakpoints must all arrive, and no others. */
static void check_own_traps(void)
{
	char *generated = protect(copy(map(NULL, RW, ANONYMOUS, -1), "\x53\xcc\x5b\xc3", 4), RX);

	for (int i = 0; i < 10; i++) {
		((void (*)(void))generated)();
		__asm__ volatile("int3");
	}
	require(own_traps == 20);
}

static int find_code(struct dl_phdr_info *object, size_t size, void *inside)
{
	for (const Elf64_Phdr *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || (uintptr_t)inside - start >= segment->p_memsz)
			continue;
		code.start = (char *)(start & -4096L);
		code.object.start = (char *)object->dlpi_addr;
		for (const Elf64_Phdr *each = segment; each->p_type == PT_LOAD; each++)
			code.object.end = code.object.start + each->p_vaddr + each->p_memsz;
		code.size = (start % 4096 + segment->p_memsz + 4095) & -4096L;
		code.pristine = mmap(NULL, code.size, RW, ANONYMOUS, -1, 0);

		int fd = open(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", O_RDONLY);

		require(pread(fd, code.pristine, code.size, (off_t)segment->p_offset & -4096L) > 0);
		return 1;
	}
	return 0;
}

/* The kernel unblocks a signal that it forces on a thread, and resets its handler. */
static void mask_traps(int how)
{
	sigset_t traps, before;

	if (!getenv("BLOCKED"))
		return;
	sigemptyset(&traps);
	sigaddset(&traps, SIGTRAP);
	require(!pthread_sigmask(how, &traps, &before));
	require(how == SIG_BLOCK || sigismember(&before, SIGTRAP));
}

static void *keep_allocating(void *unused)
{
	while (getenv("CROWD") && allocate == malloc)
		;
	for (long i = 0; i < 5000; i++)
		free(use(allocate(16)));
	mask_traps(SIG_UNBLOCK);
	return NULL;
}

SITE static void before(void)
{
	use(malloc(1000));
}

/* This runs at any address. */
SITE static void after(allocator *from)
{
	use(from(2000));
}

static void caller_elsewhere(void)
{
	char *start = protect(copy_code(map(NULL, RW, ANONYMOUS, -1)), RX);

	((void (*)(allocator *))(start + ((char *)after - code.start)))(malloc);
}

static const struct way {
	const char *name;
	void (*move)(void);
} ways[] = {
	{ "remap", remap },
	{ "copy-back", copy_back },
	{ "copy-back-writable", copy_back_writable },
	{ "memory-file", memory_file },
	{ "sealed-file", sealed_file },
	{ "from-disk", from_disk },
	{ "elsewhere", elsewhere },
	{ "elsewhere-writable", elsewhere_writable },
	{ "open-for-a-while", open_for_a_while },
	{ "two-views", two_views },
	{ "huge-file", huge_file },
	{ "there-and-back", there_and_back },
	{ "writable", writable },
	{ "hook", hook_malloc },
	{ "hook-like-breakpoints", hook_like_breakpoints },
	{ "discard", discard },
	{ "discard-and-exit", discard_and_exit },
	{ "hook-and-unhook", hook_and_unhook },
	{ "wild-jump", jump_wildly },
	{ "exec-with-copy", exec_with_copy },
	{ "take-copy", take_copy },
	{ "unmap-original", unmap_original },
	{ "caller-elsewhere", caller_elsewhere },
	{ "nothing", nothing },
};

int main(int argc, char **argv)
{
	const struct way *way = ways;
	pthread_t threads[4];
	int thread_count = getenv("THREADS") ? 4 : 0;

	while (strcmp(way->name, argv[1]) != 0)
		require(++way < ways + sizeof(ways) / sizeof(*ways));
	allocate = malloc;
	runs_anywhere = getenv("LD_PRELOAD") != NULL;
	require(dl_iterate_phdr(find_code, getenv("CALLER") ? (void *)after : (void *)malloc));
	if (getenv("TRAPS"))
		signal(SIGTRAP, count_trap);
	if (getenv("EARLY"))
		way->move();
	say_and_wait("ready\n");
	before();
	mask_traps(SIG_BLOCK);
	for (int i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, keep_allocating, NULL);
	if (getenv("TOGGLE"))
		toggle_other_memory();
	if (!getenv("EARLY"))
		way->move();
	after(allocate);
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	mask_traps(SIG_UNBLOCK);
	if (getenv("TRAPS"))
		check_own_traps();
	say_and_wait("done\n");
	after(allocate);
	say_and_wait("again\n");
	return 0;
}
