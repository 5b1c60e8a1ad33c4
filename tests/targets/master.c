/* A master that only waits, or with BUSY in the environment does a little work of its own. One of
 * its two workers grows on its order. */
#include "target.h"

static int orders[2], answers[2];

static void start_workers(long unused)
{
	char byte;

	require(!pipe(orders) && !pipe(answers));
	for (int worker = 0; worker < 2; worker++) {
		if (fork())
			continue;
		close(orders[1]);
		while (worker && read(orders[0], &byte, 1) == 1) {
			memset(use(malloc((size_t)byte << 20)), 1, (size_t)byte << 20);
			require(write(answers[1], &byte, 1) == 1);
		}
		if (!worker)
			for (;;)
				pause();
		_exit(0);
	}
}

static void supervise(long megabytes)
{
	char byte = (char)megabytes;

	if (getenv("BUSY"))
		use(malloc(100));
	require(write(orders[1], &byte, 1) == 1 && read(answers[0], &byte, 1) == 1);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "supervise", supervise, start_workers },
					       { NULL } };

	return play(scenes, argv);
}
