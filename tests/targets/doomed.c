/* Ways to run out of memory, for the daemon to explain. Each scene but the last goes on until the
 * process is killed. Its argument is in MiB. */
#include "target.h"

#include <sys/mman.h>
#include <time.h>

#define MIB (1L << 20)
#define STEPS_A_SECOND 20
#define RECORD_BYTES 2000
#define REGION_BYTES (MIB / 4)
#define CACHE_ENTRIES 64
#define STEPS_A_BATCH 20
#define TOKENS_A_STEP 4000

/* By the clock, so that a slow machine does not slow the leak. */
static void await_step(void)
{
	static struct timespec next;

	if (!next.tv_sec)
		clock_gettime(CLOCK_MONOTONIC, &next);
	next.tv_nsec += 1000000000 / STEPS_A_SECOND;
	next.tv_sec += next.tv_nsec / 1000000000;
	next.tv_nsec %= 1000000000;
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
}

/* Its block is the larger, so it is the one that finds the heap full and extends it. */
SITE static void use_scratch(void)
{
	free(use(malloc(32 * RECORD_BYTES)));
}

SITE static void leak_a_record(void)
{
	use(memset(use(malloc(RECORD_BYTES)), 1, RECORD_BYTES));
}

static void serve(long bytes)
{
	for (; bytes > 0; bytes -= RECORD_BYTES) {
		use_scratch();
		leak_a_record();
	}
}

/* So much a second. */
static void steady(long mebibytes)
{
	for (;; await_step())
		serve(mebibytes * MIB / STEPS_A_SECOND);
}

SITE static void replace_cached(long turn)
{
	static void *cache[CACHE_ENTRIES];

	free(cache[turn % CACHE_ENTRIES]);
	cache[turn % CACHE_ENTRIES] = memset(use(malloc(4096)), 1, 4096);
}

/* So much in each batch, with a busy heap and a full cache in between. */
static void batches(long mebibytes)
{
	for (long step = 0;; step++) {
		for (int i = 0; i < TOKENS_A_STEP; i++)
			free(use(malloc(40)));
		replace_cached(step);
		if (step % STEPS_A_BATCH == 0)
			serve(mebibytes * MIB);
		usleep(1000000 / STEPS_A_SECOND);
	}
}

SITE static void map_a_region(long bytes)
{
	void *region =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	use(memset(region, 1, bytes));
}

/* So much a second. */
static void mappings(long mebibytes)
{
	for (long owed = 0;; await_step())
		for (owed += mebibytes * MIB / STEPS_A_SECOND; owed > 0; owed -= REGION_BYTES)
			map_a_region(REGION_BYTES);
}

static void once(long mebibytes)
{
	for (; mebibytes > 0; mebibytes--)
		map_a_region(MIB);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "steady", steady, NULL },	{ "batches", batches, NULL },
		{ "mappings", mappings, NULL }, { "once", once, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
