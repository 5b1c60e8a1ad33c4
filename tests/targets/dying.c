/* Preloaded into allocbpf: kills it, supervisor and all, just before its DIE_AT'th step that acts
 * on a target. Or ends one of the processes in END_AT_WRITES before each of its writes. */
#include "steps.h"

#include <stdlib.h>

static char **victims; /* shared with the supervisors */

static void end_next(void)
{
	pid_t next = (pid_t)strtol(*victims, victims, 10);

	if (next > 0 && !kill(next, SIGKILL))
		usleep(2000);
}

__attribute__((constructor)) static void read_orders(void)
{
	const char *step = getenv("DIE_AT");

	if (step)
		die_before_step(strtol(step, NULL, 10), true);
	victims = mmap(NULL, sizeof(*victims), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	*victims = getenv("END_AT_WRITES");
	before_write = *victims ? end_next : NULL;
}
