/* usage: crowd COUNT
 * Starts COUNT idle processes, and says "ready". After a line it also starts 100 short-lived ones a
 * second, a few of which crash. All have its name, and end with it. */
#include "tests/targets/target.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#define SPACING_NANOSECONDS 10000000
#define CRASH_ONE_IN 100
#define LONGEST_LIFE_MILLISECONDS 2000

static void spawn(char *program, long milliseconds)
{
	char life[24];

	snprintf(life, sizeof(life), "%ld", milliseconds);
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execv(program, (char *[]){ program, "live", life, NULL });
	_exit(127);
}

static int live(long milliseconds)
{
	use(memset(use(malloc(4096)), 1, 4096));
	if (milliseconds < 0)
		pause();
	usleep(milliseconds * 500);
	use(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	usleep(milliseconds * 500);
	prctl(PR_SET_DUMPABLE, 0);
	return milliseconds % CRASH_ONE_IN ? 0 : raise(SIGSEGV);
}

int main(int argc, char **argv)
{
	struct timespec next;

	if (argc == 3)
		return live(strtol(argv[2], NULL, 10));
	require(argc == 2);
	signal(SIGCHLD, SIG_IGN);
	for (long count = strtol(argv[1], NULL, 10); count > 0; count--)
		spawn(*argv, -1);
	say_and_wait("ready\n");
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (long count = 0;; count++) {
		spawn(*argv, count * 37 % LONGEST_LIFE_MILLISECONDS);
		next.tv_nsec += SPACING_NANOSECONDS;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}
