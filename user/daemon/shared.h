/* The state that the daemon's three threads share: the controlling thread, the saver and the HTTP
 * server. It is set up before the last two start, and outlives them. Only the stats change
 * meanwhile, and they have their own lock. */
#pragma once

#include "user/base/messages.h"
#include "user/control/tracer.h"
#include "user/daemon/stats.h"

struct shared_state {
	struct tracer *tracer; /* for the control thread alone */
	struct ingest *ingest;
	struct store store;
	struct stats stats;
	/* --max-memory, in bytes. */
	uint64_t max_memory;
};

/* As the `ended_since` of a snapshot's struct scope, this leaves out every process that has
 * ended. */
#define ONLY_LIVING UINT64_MAX

/* Returns the log's name for a process, such as "pid 4121 shopd (shop.service)". SERVICE may be
 * empty. The caller frees the text. */
static inline char *log_subject(int pid, const char *name, const char *service)
{
	return *service ? xasprintf("pid %d %s (%s)", pid, name, service)
			: xasprintf("pid %d %s", pid, name);
}
