/* Profiles of known shapes, for the formats to carry. */
#include "target.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MIB (1L << 20)
#define THREADS 3

static inline __attribute__((always_inline)) void *inlined(size_t size)
{
	return use(malloc(size));
}

SITE static void keep(long blocks)
{
	while (blocks--)
		use(inlined(1000));
}

SITE static void churn(void)
{
	for (int i = 0; i < 2000; i++)
		free(use(malloc(10000)));
}

SITE static void spike(void)
{
	void *block = use(malloc(8 * MIB));

	usleep(20000);
	free(block);
}

SITE static void reserve(void)
{
	memset(use(mmap(NULL, 4 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), 1, MIB);
}

SITE static void *descend(int depth)
{
	return use(depth ? descend(depth - 1) : malloc(50000));
}

/* Another function ranks first under each of live, peak and total, and one stack is cut. */
SITE static void mixed(long blocks)
{
	keep(blocks);
	descend(600);
	reserve();
	churn();
	spike();
	use(NULL);
}

SITE static void forked(long unused)
{
	pid_t child = fork();

	/* The pages view needs no probes, so it misses nothing of a child. */
	reserve();
	if (!child) {
		reserve();
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

SITE static void leak(long rounds)
{
	while (rounds--) {
		keep(10);
		usleep(10000);
	}
}

static void *idle(void *unused)
{
	for (;;)
		pause();
}

SITE static void start_threads(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 2 * MIB);
	for (int i = 0; i < THREADS; i++)
		require(!pthread_create(&thread, &attributes, idle, NULL));
}

SITE static void align_large(void)
{
	use(memalign(MIB, 16 * MIB));
}

SITE static void mappings(long unused)
{
	/* So that the first brk is not the threads'. */
	keep(1);
	start_threads();
	align_large();
	use(NULL);
}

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
	if (!depth)
		return use(malloc(16 + random() % 100));
	return use((path & 1 ? left : right)(path >> 1, depth - 1));
}

SITE static void many(long stacks)
{
	for (long path = 0; path < stacks; path++)
		branch(path, 17);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "mixed", mixed, NULL },	{ "forked", forked, NULL }, { "leak", leak, NULL },
		{ "mappings", mappings, NULL }, { "many", many, NULL },	    { NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
