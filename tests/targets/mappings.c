/* The less usual ways in which an address space changes.
 *
 * Each scene prints by how much the kernel's own total has changed. */
#include "target.h"

#include <alloca.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define WRITABLE (PROT_READ | PROT_WRITE)

/* The numbers of the 32-bit system calls. */
enum {
	BRK_32 = 45,
	MMAP_32 = 90,
	MUNMAP_32 = 91,
	IPC_32 = 117,
	MREMAP_32 = 163,
	MMAP2_32 = 192,
	IO_SETUP_32 = 245,
	IO_DESTROY_32 = 246,
	SHMAT_32 = 397,
	SHMDT_32 = 398,
};

enum { IPC_SHMAT = 21, IPC_SHMDT = 22 };

#define X32_BIT 0x40000000

static long mapped_bytes(void)
{
	char text[128] = "";
	int file = open("/proc/self/statm", O_RDONLY);

	require(read(file, text, sizeof(text) - 1) > 0);
	close(file);
	return strtol(text, NULL, 10) * (long)PAGE;
}

static char *map(void *at, size_t size, int flags)
{
	char *start = mmap(at, size, WRITABLE, ANONYMOUS | flags, -1, 0);

	require(start != MAP_FAILED);
	return start;
}

static int new_segment(size_t size)
{
	int segment = shmget(IPC_PRIVATE, size, 0600);

	require(segment >= 0);
	return segment;
}

static char *attach(size_t size)
{
	int segment = new_segment(size);
	char *start = shmat(segment, NULL, 0);

	shmctl(segment, IPC_RMID, NULL);
	return start;
}

/* shmdt takes every piece of its segment, and nothing that has been mapped between them. */
SITE static void segment_with_holes(long unused)
{
	char *holed = attach(64 * MIB), *headless = attach(16 * MIB), *neighbour = attach(2 * MIB);

	munmap(holed + MIB, MIB);
	map(holed + 4 * MIB, 3 * MIB, MAP_FIXED);
	munmap(headless, MIB);
	require(!shmdt(holed) && !shmdt(headless) && neighbour);
	use(NULL);
}

static char *older_segment;

static void attach_older(long unused)
{
	older_segment = attach(64 * MIB);
	require(!mprotect(older_segment + MIB, MIB, PROT_READ));
}

SITE static void detach_older(long unused)
{
	require(!shmdt(older_segment));
	use(NULL);
}

/* From Linux 6.17 on, one call moves several mappings, and what lies in the gaps' new place stays.
 */
SITE static void move_with_gaps(long unused)
{
	char *from = map(NULL, 64 * MIB, 0), *to = map(NULL, 64 * MIB, 0);

	munmap(from + MIB, 62 * MIB);
	munmap(to + 8 * MIB, 56 * MIB);
	use(mremap(from, 64 * MIB, 64 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

SITE static void move_and_keep(long unused)
{
	use(mremap(map(NULL, 8 * MIB, 0), 8 * MIB, 8 * MIB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, 0));
}

/* The lengths are rounded up to whole huge pages. No page is touched, so none need exist. */
SITE static void shrink_huge(long unused)
{
	require(mremap(map(NULL, 8 * MIB, MAP_HUGETLB | MAP_NORESERVE), 8 * MIB - PAGE, MIB, 0) !=
		MAP_FAILED);
}

/* The kernel clears the place before it asks the file, which then refuses. */
SITE static void fail_to_overlay(long unused)
{
	char *start = map(NULL, 16 * MIB, 0);
	int file = open("/proc/version", O_RDONLY);

	require(mmap(start, 4 * MIB, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED);
	require(mmap(start + 8 * MIB, MIB, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0) ==
		MAP_FAILED);
}

/* The same for mremap, which is refused here because the mapping may not grow. */
SITE static void fail_to_move(long unused)
{
	aio_context_t ring = 0;

	require(!syscall(SYS_io_setup, 1, &ring));
	require(mremap((void *)ring, PAGE, 4 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
		       map(NULL, 16 * MIB, 0)) == MAP_FAILED);
}

SITE static void rearrange_file(long unused)
{
	int file = memfd_create("rearranged", 0);

	require(!ftruncate(file, (off_t)(4 * MIB)));

	char *start = mmap(NULL, 4 * MIB, WRITABLE, MAP_SHARED, file, 0);

	require(!remap_file_pages(start + MIB, MIB, 0, 0, 0) && !munmap(start, 2 * MIB));
}

SITE static void set_up_rings(long unused)
{
	aio_context_t rings[4] = { 0 };

	for (int i = 0; i < 4; i++)
		require(!syscall(SYS_io_setup, 2048, &rings[i]));
	require(!syscall(SYS_io_destroy, rings[1]));
}

/* The sixth argument goes in the frame pointer, so the call is a function of its own, with the
 * call frame information that a walk needs. */
long call_32(long number, const uint32_t arguments[6]);
__asm__(".text\n"
	".type call_32, @function\n"
	"call_32:\n"
	".cfi_startproc\n"
	"push %rbx\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset rbx, 0\n"
	"push %rbp\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset rbp, 0\n"
	"mov %edi, %eax\n"
	"mov (%rsi), %ebx\nmov 4(%rsi), %ecx\nmov 8(%rsi), %edx\n"
	"mov 16(%rsi), %edi\nmov 20(%rsi), %ebp\nmov 12(%rsi), %esi\n"
	"int $0x80\n"
	"pop %rbp\n.cfi_adjust_cfa_offset -8\n.cfi_restore rbp\n"
	"pop %rbx\n.cfi_adjust_cfa_offset -8\n.cfi_restore rbx\n"
	"ret\n"
	".cfi_endproc\n"
	".size call_32, . - call_32\n");

#define CALL_32(number, ...) checked(call_32(number, (const uint32_t[6]){ __VA_ARGS__ }))

static uint32_t checked(long result)
{
	require((uint32_t)result < (uint32_t)-PAGE);
	return (uint32_t)result;
}

static uint32_t low_address(const void *pointer)
{
	return (uint32_t)(uintptr_t)pointer;
}

static void attach_in_32_bits(uint32_t *low)
{
	int segments[] = { new_segment(5 * MIB), new_segment(6 * MIB) };

	for (int kept = 0; kept < 2; kept++) {
		uint32_t direct = CALL_32(SHMAT_32, segments[0]);

		CALL_32(IPC_32, IPC_SHMAT, segments[1], 0, low_address(low));
		if (kept)
			break;
		CALL_32(SHMDT_32, direct);
		CALL_32(IPC_32, IPC_SHMDT, 0, 0, 0, *low);
	}
	shmctl(segments[0], IPC_RMID, NULL);
	shmctl(segments[1], IPC_RMID, NULL);
}

SITE static void calls_in_32_bits(long unused)
{
	uint32_t *low = (uint32_t *)map(NULL, 64 * MIB, MAP_32BIT);
	uint32_t mapped = CALL_32(MMAP2_32, 0, 2 * MIB, WRITABLE, ANONYMOUS, -1, 0);

	CALL_32(MUNMAP_32, low_address(low) + MIB, 63 * MIB);
	CALL_32(MREMAP_32, mapped, 2 * MIB, 9 * MIB, MREMAP_MAYMOVE);
	memcpy(low, (const uint32_t[6]){ 0, 3 * MIB, WRITABLE, ANONYMOUS, -1 }, 6 * sizeof(*low));
	CALL_32(MMAP_32, low_address(low));
	attach_in_32_bits(low);
	for (int i = 0; i < 2; i++) {
		*low = 0;
		CALL_32(IO_SETUP_32, 2048, low_address(low));
	}
	CALL_32(IO_DESTROY_32, *low);
	/* The break is within reach only in a program that is not position-independent. */
	CALL_32(BRK_32, CALL_32(BRK_32, 0) + 4 * MIB);
	use(NULL);
}

/* Most kernels refuse these. */
SITE static void calls_in_x32(long unused)
{
	long start = syscall(X32_BIT | SYS_mmap, 0, 8 * MIB, WRITABLE, ANONYMOUS, -1, 0);

	if (start != -1)
		require(!syscall(X32_BIT | SYS_munmap, start, 3 * MIB));
	use(NULL);
}

SITE static void grow_down(long unused)
{
	volatile char *top = map((void *)0x200000000000, PAGE, MAP_GROWSDOWN);

	for (size_t below = 0; below < 4 * MIB; below += PAGE)
		*(top - below) = 1;
}

SITE static void deepen_stack(long unused)
{
	use(memset(alloca(6 * MIB), 1, 6 * MIB));
}

static int change_as_another_process(void *doomed)
{
	map(NULL, 5 * MIB, 0);
	return munmap(doomed, 2 * MIB);
}

/* No system call of the traced process tells of this, just as none does of a driver's mappings. */
SITE static void share_address_space(long unused)
{
	static char stack[64 * 1024] __attribute__((aligned(16)));
	int child = clone(change_as_another_process, stack + sizeof(stack), CLONE_VM | SIGCHLD,
			  map(NULL, 3 * MIB, 0));

	require(waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "segment_with_holes", segment_with_holes, NULL },
		{ "detach_older", detach_older, attach_older },
		{ "move_with_gaps", move_with_gaps, NULL },
		{ "move_and_keep", move_and_keep, NULL },
		{ "shrink_huge", shrink_huge, NULL },
		{ "fail_to_overlay", fail_to_overlay, NULL },
		{ "fail_to_move", fail_to_move, NULL },
		{ "rearrange_file", rearrange_file, NULL },
		{ "set_up_rings", set_up_rings, NULL },
		{ "calls_in_32_bits", calls_in_32_bits, NULL },
		{ "calls_in_x32", calls_in_x32, NULL },
		{ "grow_down", grow_down, NULL },
		{ "deepen_stack", deepen_stack, NULL },
		{ "share_address_space", share_address_space, NULL },
		{ NULL, NULL, NULL },
	};
	char line[64];

	for (int i = 1; i < argc; i++) {
		const struct scene *scene = find_scene(scenes, argv[i]);

		if (scene->prepare)
			scene->prepare(0);
	}
	say_and_wait("ready\n");
	for (int i = 1; i < argc; i++) {
		long before = mapped_bytes();

		find_scene(scenes, argv[i])->play(0);
		(void)snprintf(line, sizeof(line), "%s %ld\n", argv[i], mapped_bytes() - before);
		say(line);
	}
	say_and_wait("done\n");
	return 0;
}
