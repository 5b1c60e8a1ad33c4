/* Ways to gain resident memory. Most scenes gain GAIN of it. */
#include "target.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define GAIN (16 * MIB)
#define WRITABLE (PROT_READ | PROT_WRITE)

#define SMALL_BYTES ((size_t)16000)
#define SMALL_BLOCKS (GAIN / SMALL_BYTES)

static char *older, *older_neighbour, *small[SMALL_BLOCKS];

SITE static char *maps(int fd, size_t size, int flags)
{
	char *start = mmap(NULL, size, WRITABLE, flags, fd, 0);

	require(start != MAP_FAILED);
	/* A huge page would make more resident than is touched. */
	madvise(start, size, MADV_NOHUGEPAGE);
	return start;
}

SITE static char *allocates(size_t size)
{
	return use(malloc(size));
}

static void fill(char *start, size_t size)
{
	use(memset(start, 1, size));
}

/* Maps twice GAIN of a new file in FOLDER, or without one of a memfd. */
static char *map_new_file(const char *folder, int flags)
{
	int fd = folder ? open(folder, O_TMPFILE | O_RDWR, 0600) : memfd_create("plain", 0);

	require(!ftruncate(fd, 2 * GAIN));
	return maps(fd, 2 * GAIN, flags);
}

/* These take /var/tmp to be on a disk, and /mnt to be a tmpfs. */
static void map_disk_privately(long unused)
{
	older = map_new_file("/var/tmp", MAP_PRIVATE);
}

static void map_disk(long unused)
{
	older = map_new_file("/var/tmp", MAP_SHARED);
}

static void map_tmpfs(long unused)
{
	older = map_new_file("/mnt", MAP_SHARED);
}

static void map_memfd_privately(long unused)
{
	older = map_new_file(NULL, MAP_PRIVATE);
}

static void map_zeros(long unused)
{
	older = maps(open("/dev/zero", O_RDWR), 2 * GAIN, MAP_PRIVATE);
}

static void map_rings(long unused)
{
	for (size_t i = 0; i < GAIN / MIB; i++) {
		struct io_uring_params ring = { 0 };
		int fd = (int)syscall(SYS_io_uring_setup, MIB / sizeof(struct io_uring_sqe), &ring);

		require(use(mmap(NULL, MIB, WRITABLE, MAP_SHARED | MAP_POPULATE, fd,
				 IORING_OFF_SQES)) != MAP_FAILED);
	}
}

/* Both blocks, and the program's own mapping below them, become one line of /proc/PID/maps. */
static void allocate_among_mappings(long unused)
{
	allocates(MIB);
	older = allocates(64 * GAIN);
	older_neighbour = mmap(NULL, 64 * GAIN, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Nothing but the call of realloc can tell this block from the full mapping below it. */
static void allocate_full_and_hidden(long unused)
{
	fill(older = allocates(4 * GAIN), 4 * GAIN);
	fill(mmap(NULL, GAIN, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), GAIN);
}

static void allocate_full(long unused)
{
	fill(older = allocates(4 * GAIN), 4 * GAIN);
}

static void fill_older(long unused)
{
	fill(older, GAIN);
}

static void fill_neighbour(long unused)
{
	fill(older_neighbour, GAIN);
}

static void extend_older(long unused)
{
	fill(use(realloc(older, 5 * GAIN)), 5 * GAIN);
}

/* The large block is left alone, and must make no difference. */
static void allocate_large_and_small(long unused)
{
	allocate_full(0);
	for (size_t i = 0; i < SMALL_BLOCKS; i++)
		fill(small[i] = allocates(SMALL_BYTES), SMALL_BYTES);
}

static void extend_small(long unused)
{
	for (size_t i = 0; i < SMALL_BLOCKS; i++)
		small[i] = use(realloc(small[i], SMALL_BYTES + 1));
}

static void take_and_die(long unused)
{
	fill(maps(-1, 4 * GAIN, MAP_PRIVATE | MAP_ANONYMOUS), 4 * GAIN);
	raise(SIGKILL);
}

static void free_older(long unused)
{
	free(older);
}

static void allocate_small_blocks(long unused)
{
	for (size_t i = 0; i < GAIN / (16 * PAGE); i++)
		fill(allocates(16 * PAGE), 16 * PAGE);
}

static void warm_up(long unused)
{
	allocates(1);
}

/* A block, a mapping and some shared memory are each filled in part. */
static void take_both(long unused)
{
	char *mapping = maps(-1, 4 * GAIN, MAP_PRIVATE | MAP_ANONYMOUS);

	fill(allocates(4 * GAIN), GAIN);
	fill(mapping, 2 * GAIN);
	fill(map_new_file(NULL, MAP_SHARED), GAIN / 2);
}

/* Memory that is only read takes page tables and no RSS, whether its pages are small or huge. With
 * so many page tables, older kernels are not asked for smaps. */
static void read_sparsely(long unused)
{
	const size_t size = 128 * GAIN;
	char *start = maps(-1, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);

	madvise(start, GAIN, MADV_HUGEPAGE);
	for (size_t i = 0; i < size; i += 2 * MIB)
		require(!((volatile char *)start)[i]);
}

static void take_both_and_exec(long unused)
{
	take_both(0);
	say_and_wait("done\n");
	execl("/bin/true", "true", NULL);
}

static void take_and_swap(long unused)
{
	char *block = allocates(GAIN), *mapping = maps(-1, GAIN, MAP_PRIVATE | MAP_ANONYMOUS);

	fill(block, GAIN);
	fill(mapping, GAIN);
	require(!madvise(block - (size_t)block % PAGE, GAIN, MADV_PAGEOUT));
	require(!madvise(mapping, GAIN / 2, MADV_PAGEOUT));
}

/* With a second argument, what a scene prepares is done in the scene itself. */
static const struct scene scenes[] = {
	{ "copies", fill_older, map_disk_privately },
	{ "file", fill_older, map_disk },
	{ "tmpfs", fill_older, map_tmpfs },
	{ "memfd", fill_older, map_memfd_privately },
	{ "zeros", fill_older, map_zeros },
	{ "rings", map_rings, NULL },
	{ "block", fill_older, allocate_among_mappings },
	{ "neighbour", fill_neighbour, allocate_among_mappings },
	{ "realloc", extend_older, allocate_full },
	{ "hidden-realloc", extend_older, allocate_full_and_hidden },
	{ "small-reallocs", extend_small, allocate_large_and_small },
	{ "die", take_and_die, NULL },
	{ "free", free_older, allocate_full },
	{ "small-blocks", allocate_small_blocks, warm_up },
	{ "both", take_both, NULL },
	{ "sparse", take_both, read_sparsely },
	{ "exec", take_both_and_exec, NULL },
	{ "swap", take_and_swap, NULL },
	{ NULL, NULL, NULL },
};

int main(int argc, char **argv)
{
	if (argc < 3)
		return play(scenes, argv);

	const struct scene *scene = find_scene(scenes, argv[1]);

	say_and_wait("ready\n");
	scene->prepare(0);
	scene->play(0);
	say_and_wait("done\n");
	return 0;
}
