/* The probes that all processes share under --all.
 *
 * A hit on a uprobe visits every link on its instruction, so a link for each of a thousand
 * processes would cost forty times as much as one link for them all.
 *
 * Each container shows a file of its image as a file of its own, but the kernel probes what lies
 * under them all. So the copies of a file are kept together, and none is probed twice. */
#pragma once

#include "user/binary/module.h"
#include "user/capture/capture.h"

/* The probes on every copy of one file. */
struct shared_file {
	struct module *module; /* the first of the copies */
	struct links links;
	bool is_used; /* for whoever looks for those that no target has any more */
};

/* Starts as zeros, with an anchor if probes are to be shared. */
struct shared_probes {
	struct anchor anchor; /* without a thread, each process gets probes of its own */
	struct shared_file *files;
	size_t count;
};

/* NULL if no copy of MODULE has been asked for. */
struct shared_file *shared_probes_find(const struct shared_probes *probes,
				       const struct module *module);

/* Does nothing for a file that is probed already. Nor does it if some process on the machine
 * rewrites the code at the sites, where a breakpoint would harm it: then it sets REWRITER to that
 * process. */
struct error *shared_probes_place(struct shared_probes *probes, struct capture *capture,
				  struct module *module, const struct sites *sites,
				  pid_t *rewriter);
