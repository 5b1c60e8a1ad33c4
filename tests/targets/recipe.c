/* A server that is idle but for one operation, which SIGUSR1 starts and which leaks 50 MiB. */
#include "target.h"

#include <signal.h>

SITE static void import_orders(void)
{
	for (int i = 0; i < 800; i++)
		memset(use(malloc(64 * 1024)), 1, 64 * 1024);
}

int main(void)
{
	sigset_t order;

	sigemptyset(&order);
	sigaddset(&order, SIGUSR1);
	sigprocmask(SIG_BLOCK, &order, NULL);
	say("ready\n");
	for (;;) {
		if (sigwaitinfo(&order, NULL) != SIGUSR1)
			continue;
		import_orders();
		say("done\n");
	}
}
