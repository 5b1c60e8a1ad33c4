/* More of something than a small --max-memory has room for, and then a leak. */
#include "target.h"

#include <stdbool.h>
#include <sys/mman.h>

#define PATH_BITS 20
#define LATE_BLOCKS 1000

static void *branch(long path, int depth);

SITE static void *left(long path, int depth)
{
	return use(branch(path, depth));
}

SITE static void *right(long path, int depth)
{
	return use(branch(path, depth));
}

SITE static void *branch(long path, int depth)
{
	return use(depth ? (path & 1 ? left : right)(path >> 1, depth - 1) : malloc(200));
}

SITE static void late_leak(void)
{
	for (int i = 0; i < LATE_BLOCKS; i++) {
		use(malloc(100000));
		end_burst(i, LATE_BLOCKS);
	}
}

SITE static void many_stacks(long count)
{
	for (long i = 0; i < count; i++) {
		branch(i, PATH_BITS);
		end_burst(i, 2000);
	}
}

SITE static void many_blocks(long count)
{
	for (long i = 0; i < count; i++) {
		use(malloc(24));
		end_burst(i, 40000);
	}
}

/* To the kernel they are one mapping, so its limit on their number does not apply. */
SITE static void many_regions(long count)
{
	for (long i = 0; i < count; i++) {
		require(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
			MAP_FAILED);
		i++;
		require(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
			MAP_FAILED);
		end_burst(i - 1, 10000);
	}
}

SITE static void newcomer(long count)
{
	while (count--)
		use(malloc(10));
}

SITE static void under_large_frames(long count, int depth)
{
	char room[2000];

	memset(use(room), depth, sizeof(room));
	if (depth)
		under_large_frames(count, depth - 1);
	else
		newcomer(count);
	use(room);
}

/* Code that the profiler has no rules for yet, at the end of a stack of 120 KB. */
static void unknown(long count)
{
	under_large_frames(count, 60);
}

/* Makes COUNT blocks, or as many pages, and gives them back after a line. */
static void hoard(long count, bool as_pages)
{
	static void *all[200000];

	require(count <= (long)(sizeof(all) / sizeof(*all)));
	for (long i = 0; i < count; i++) {
		all[i] = as_pages ? mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
				  : malloc(24);
		end_burst(i, 10000);
	}
	say_and_wait("done\n");
	while (count--) {
		if (as_pages)
			munmap(all[count], 4096);
		else
			free(all[count]);
	}
	say_and_wait("released\n");
}

static void hoard_heap(long count)
{
	hoard(count, false);
}

static void hoard_pages(long count)
{
	hoard(count, true);
}

static void stacks(long count)
{
	many_stacks(count);
	late_leak();
}

/* Each kind finds the pool full of the one before. */
static void all(long count)
{
	many_regions(3 * count);
	many_stacks(count);
	many_blocks(10 * count);
	late_leak();
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "stacks", stacks, NULL },   { "all", all, NULL },
		{ "heap", hoard_heap, NULL }, { "pages", hoard_pages, NULL },
		{ "unknown", unknown, NULL }, { NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
