/* A process for the daemon to watch. It obeys each letter of its argument, says "ready", and then
 * obeys each letter that it reads, and says "done" after each line.
 *
 *   l  leak from now on    h  churn the heap from now on    q  be quiet again
 *   m  make a mapping      c  crash                         e  exit */
#include "target.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#define STEP_MILLISECONDS 20
#define STEP_BYTES (32 << 10)
#define MOST_LEAKED (256 << 20)
#define REGION_BYTES (3 << 20)

struct tenant {
	bool leaks, churns;
	size_t leaked;
};

SITE static void leak_a_block(void)
{
	use(memset(use(malloc(STEP_BYTES)), 1, STEP_BYTES));
}

SITE static void map_a_region(void)
{
	use(mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE static void churn_for_a_step(void)
{
	for (clock_t end = clock() + STEP_MILLISECONDS * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (int i = 0; i < 1000; i++)
			free(use(malloc(64)));
}

static void obey(struct tenant *tenant, char letter)
{
	tenant->leaks = letter == 'l' || (tenant->leaks && letter != 'q');
	tenant->churns = letter == 'h' || (tenant->churns && letter != 'q');
	if (letter == 'm')
		map_a_region();
	if (letter == 'c' && !prctl(PR_SET_DUMPABLE, 0))
		raise(SIGSEGV);
	if (letter == 'e')
		exit(0);
	if (letter == '\n')
		say("done\n");
}

int main(int argc, char **argv)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct tenant tenant = { 0 };
	char letter;

	for (const char *each = argc > 1 ? argv[1] : ""; *each; each++)
		obey(&tenant, *each);
	say("ready\n");
	for (;;) {
		if (poll(&input, 1,
			 tenant.churns	? 0
			 : tenant.leaks ? STEP_MILLISECONDS
					: -1) > 0) {
			if (read(input.fd, &letter, 1) == 1)
				obey(&tenant, letter);
			else
				input.fd = -1;
		}
		if (tenant.churns)
			churn_for_a_step();
		if (tenant.leaks && (tenant.leaked += STEP_BYTES) < MOST_LEAKED)
			leak_a_block();
	}
}
