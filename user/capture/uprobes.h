/* Placing uprobes on a file, for one process or for all.
 *
 * The kernel has two ways to do that, called back ends here. uprobe_multi needs one descriptor for
 * a whole file and is quick to remove, but older kernels lack it or apply it to one thread only.
 * Perf events work everywhere, at one descriptor for each site, which is a probed instruction. */
#pragma once

#include "user/base/error.h"
#include "user/capture/links.h"
#include "user/probes/sites.h"

#include <sys/types.h>

enum backend {
	BACKEND_MULTI, /* one link for all sites; needs a live main thread */
	BACKEND_PERF,  /* an event for each site; follows the memory of one thread */
	BACKEND_COUNT,
};

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers lack. */
#define ATTACH_UPROBE_MULTI 48

/* Which program a site runs, in the order in which they are attached: a block whose allocation is
 * seen must have its release seen too. */
enum stage { STAGE_ENTER, STAGE_RESULT, STAGE_GATE, STAGE_UNIT, STAGE_COUNT };

#define EVERY_PROCESS (-1)

struct uprobe_request {
	enum backend backend;
	int programs[STAGE_COUNT]; /* loaded for that back end */
	pid_t thread;		   /* or EVERY_PROCESS */
	int file;
	const struct probe_site *sites;
	size_t site_count;
};

/* Adds to LINKS what it has placed, also when it fails. */
struct error *uprobes_attach(const struct uprobe_request *request, struct links *links);

/* Loads a BPF program that does nothing. Returns its descriptor, or -1. */
int uprobes_load_empty(enum backend backend);

/* Whether uprobe_multi exists, and its pid filter covers all the threads of a process. */
bool uprobes_have_multi(void);
