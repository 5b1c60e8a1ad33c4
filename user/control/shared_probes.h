/* The probes that all processes share under --all.
 *
 * A hit on a uprobe visits every link on its instruction, so a link for each of a thousand
 * processes would cost forty times as much as one link for them all.
 *
 * Containers that share a container image each show its files as their own, but the kernel probes
 * the one file that lies under them all. So the copies of a file are kept together, and none is
 * probed twice. */
#pragma once

#include "user/binary/module.h"
#include "user/capture/capture.h"

/* The probes on every copy of one file. */
struct shared_file {
	struct module *module; /* the first of the copies */
	struct links links;
	bool is_used; /* a mark, used while looking for the files that no target maps any more */
};

/* Starts as zeros, with an anchor if probes are to be shared. */
struct shared_probes {
	struct anchor anchor; /* if its `thread` is 0, each process gets probes of its own */
	struct shared_file *files;
	size_t count;
};

/* Returns the shared probes on MODULE's file, or NULL if none have been asked for on any copy of
 * it. */
struct shared_file *shared_probes_find(const struct shared_probes *probes,
				       const struct module *module);

/* Puts uprobes for all processes on SITES, the instructions to be probed in MODULE. Does nothing if
 * the file is probed already. If some process on the machine rewrites the code at the sites, a
 * breakpoint would harm it, so this places nothing and sets *REWRITER to that process's pid. */
struct error *shared_probes_place(struct shared_probes *probes, struct capture *capture,
				  struct module *module, const struct sites *sites,
				  pid_t *rewriter);
