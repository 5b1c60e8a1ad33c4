/* Uses of the C allocator. */
#include "target.h"

#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/time.h>

static volatile size_t impossible = SIZE_MAX / 2 - 4096;
static void *older_block;

#define CALLER(name, call)                  \
	SITE static void *name(void *block) \
	{                                   \
		return use(call);           \
	}

CALLER(from_malloc, malloc(111))
CALLER(from_large_malloc, malloc(40 << 20))
CALLER(from_empty_malloc, malloc((size_t)use(NULL)))
CALLER(from_calloc, calloc(12, 13))
CALLER(from_memalign, memalign(128, 1001))
CALLER(from_aligned_alloc, aligned_alloc(64, 640))
CALLER(from_valloc, valloc(5001))
CALLER(from_posix_memalign, posix_memalign(&block, 32, 321) ? NULL : block)
CALLER(from_strdup, strdup(use("seven b")))
CALLER(from_realloc_of_null, realloc(use(NULL), 222))
CALLER(from_reallocarray, reallocarray(use(NULL), 7, 9))
CALLER(then_grown, malloc(10))
CALLER(from_growth, realloc(block, 300000))
CALLER(from_shrinking, realloc(block, 20))
CALLER(then_not_grown, malloc(33))
CALLER(from_failed_growth, realloc(block, impossible))
CALLER(then_emptied, malloc(44))
CALLER(from_failed_malloc, malloc(impossible))
CALLER(from_failed_calloc, calloc(impossible, 16))
CALLER(from_failed_posix_memalign, posix_memalign(&block, 3, 16) ? NULL : block)
CALLER(then_freed, malloc((size_t)block))

static void before_family(long unused)
{
	older_block = use(malloc(999));
}

static void family(long unused)
{
	free(older_block);
	free(use(NULL));
	for (int i = 0; i < 100; i++)
		from_malloc(NULL);
	from_large_malloc(NULL);
	from_empty_malloc(NULL);
	from_calloc(NULL);
	from_memalign(NULL);
	from_aligned_alloc(NULL);
	from_valloc(NULL);
	from_posix_memalign(NULL);
	from_strdup(NULL);
	from_realloc_of_null(NULL);
	from_reallocarray(NULL);
	from_growth(then_grown(NULL));
	from_shrinking(from_growth(then_grown(NULL)));
	require(!from_failed_growth(then_not_grown(NULL)));
	free(use(realloc(then_emptied(NULL), (size_t)use(NULL))));
	require(!from_failed_malloc(NULL) && !from_failed_calloc(NULL));
	require(!from_failed_posix_memalign(&older_block));
	for (size_t size = 1; size <= 2000; size++)
		free(then_freed((void *)size));
}

static void leak(long count)
{
	for (long i = 0; i < count; i++) {
		from_malloc(NULL);
		end_burst(i, 30000);
	}
	use(NULL);
}

static void churn(long count)
{
	for (long i = 0; i < count; i++) {
		free(then_freed((void *)(i % 500 + 1)));
		end_burst(i, 30000);
	}
}

static void old_and_young(long unused)
{
	from_calloc(NULL);
	sleep(2);
	from_malloc(NULL);
	use(NULL);
}

enum { SHELVES = 32 };
static _Atomic(void *) shelves[SHELVES];
static long rounds;

CALLER(passed_on, realloc(malloc((size_t)block), (size_t)block * 2))

/* Blocks are freed by other threads, so addresses go round at full speed. */
SITE static void *trader(void *number)
{
	char name[16];

	snprintf(name, sizeof(name), "trader-%ld", (long)number);
	prctl(PR_SET_NAME, name);
	for (long i = 0; i < rounds; i++) {
		void *block = passed_on((void *)(i % 900 + 8));

		free(atomic_exchange(&shelves[(i + (long)number) % SHELVES], block));
		if (i % 50 == 0)
			from_malloc(NULL);
	}
	return NULL;
}

/* Leaks one block in each 50 of ROUNDS, which is in the environment. */
static void threads(long count)
{
	static pthread_t all[1000];

	rounds = strtol(getenv("ROUNDS") ?: "1000", NULL, 10);
	for (long i = 0; i < count; i++)
		require(!pthread_create(&all[i], NULL, trader, (void *)i));
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	for (int i = 0; i < SHELVES; i++)
		free(shelves[i]);
}

/* Each number takes its own way down, so each has its own stack. */
SITE static void *descend(unsigned long number, int levels)
{
	void *block;

	if (!levels)
		return use(malloc(16));
	if (number & 1) {
		block = descend(number >> 1, levels - 1);
		__asm__ volatile("nop");
	} else {
		block = descend(number >> 1, levels - 1);
		__asm__ volatile("nop; nop");
	}
	return block;
}

CALLER(late_leak, malloc(50000))

static void flood(long keep_blocks)
{
	for (unsigned long number = 0; number < 1 << 15; number++) {
		void *block = descend(number, 15);

		if (!keep_blocks)
			free(block);
		end_burst((long)number, 2000);
	}
	leak(600000);
	for (int i = 0; i < 4000; i++) {
		late_leak(NULL);
		end_burst(i, 2000);
	}
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
	siglongjmp(escape, 1);
}

SITE static void under_unwritten_frame(void)
{
	char unwritten[300];

	use(unwritten);
	from_calloc(NULL);
	use(unwritten);
}

/* A call that fails its first check touches no state, so it is safe to jump out of. */
static void jumps(long count)
{
	static volatile long done;

	signal(SIGALRM, jump_out);
	if (sigsetjmp(escape, 1)) {
		under_unwritten_frame();
		done++;
	}
	if (done == count)
		return;
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 500 }, NULL);
	for (;;)
		from_failed_calloc(NULL);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "family", family, before_family },
		{ "leak", leak, NULL },
		{ "churn", churn, NULL },
		{ "ages", old_and_young, NULL },
		{ "threads", threads, NULL },
		{ "flood", flood, NULL },
		{ "jumps", jumps, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
