/* Following an allocator's tail calls out of its file, or through a pointer.
 *
 * A malloc that ends by jumping to a hook, or to another library, returns from there. The file does
 * not say where that is, but the running process does. A pointer that is changed later is not
 * followed; if that may lose a result, the report is lossy. */
#pragma once

#include "user/binary/module.h"
#include "user/probes/sites.h"
#include "user/process/maps.h"

/* Sites in a file other than the allocator's. */
struct foreign_sites {
	const struct mapped_module *mapped;
	struct sites sites;
};

struct tail_calls {
	struct foreign_sites *foreign;
	size_t foreign_count;
};

/* The entries that were left without probes, as they only jump through a pointer to an entry that
 * has some. */
struct forwardings {
	struct forwarding {
		uint64_t address, value; /* of the pointer, in the process */
	} * all;
	size_t count;
};

/* SITES are those of ALLOCATOR, one of the COUNT MODULES of the process. An entry that only jumps
 * to an entry of another allocator loses its sites. Any other function that an entry jumps to gets
 * result sites: in SITES if it is in the same file, and else in what is returned. */
struct tail_calls tail_calls_follow(const struct process *process,
				    const struct mapped_module *modules, size_t count,
				    const struct mapped_module *allocator, struct sites *sites,
				    struct forwardings *forwardings);
void tail_calls_deinit(struct tail_calls *calls);

/* Whether one of those entries has come to lead elsewhere. */
bool forwardings_have_changed(const struct forwardings *forwardings, const struct process *process);
void forwardings_clear(struct forwardings *forwardings);
