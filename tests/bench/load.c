/* Loads for the benchmark. Each prints the seconds that it took. */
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
		{ "system-calls", system_calls, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
