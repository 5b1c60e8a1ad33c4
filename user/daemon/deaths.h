/* Which ends of a process deserve a saved profile: a kill for want of memory, a crash, and any end
 * of a suspect. Those that repeat are throttled. For the controlling thread. */
#pragma once

#include "user/daemon/clerk.h"
#include "user/daemon/throttle.h"

struct deaths {
	struct premises *premises;
	struct clerk *clerk; /* NULL once it has stopped */
	struct throttle throttle;
	bool queue_was_full;
};

/* True if a profile will be saved, so that its image must be kept. */
bool deaths_note(struct deaths *deaths, const struct sighting *sighting, struct ending ending,
		 bool is_suspect);
