/* Loads for the benchmark. Most print the seconds that they took. */
#include "tests/targets/target.h"

#include <sys/syscall.h>
#include <time.h>

enum { DEPTH = 15, SLOTS = 1024 };

/* Nothing but pairs of free and malloc, twenty frames deep. */
SITE static void churn_at(int depth, long pairs)
{
	static void *slots[SLOTS];

	if (depth) {
		churn_at(depth - 1, pairs);
		use(NULL);
		return;
	}
	for (long i = 0; i < pairs; i++) {
		free(slots[i % SLOTS]);
		slots[i % SLOTS] = malloc(16 + i % 256);
	}
}

static double seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void churn(long pairs)
{
	double start = seconds();

	churn_at(DEPTH, pairs);
	dprintf(STDOUT_FILENO, "seconds %f\n", seconds() - start);
}

/* The same pairs, on small blocks that lie between this many GiB of large ones. */
static void churn_in_hoard(long gibibytes)
{
	const long large = 64 << 10, count = (gibibytes << 30) / large, pairs = 5000000;
	void **slots = calloc(count, sizeof(*slots));

	for (long i = 0; i < count; i++) {
		use(malloc(large));
		slots[i] = malloc(16 + i % 256);
	}
	say_and_wait("hoarded\n");
	for (long i = 0; i < pairs; i++) {
		free(slots[i % count]);
		slots[i % count] = malloc(16 + i % count % 256);
	}
}

static void system_calls(long count)
{
	double start = seconds();

	while (count--)
		syscall(SYS_getppid);
	dprintf(STDOUT_FILENO, "seconds %f\n", seconds() - start);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "churn", churn, NULL },
		{ "hoard", churn_in_hoard, NULL },
		{ "system-calls", system_calls, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
