/* Choosing the probe sites for all the entries of a file's allocator.
 *
 * An entry is a function such as malloc, and a site is an instruction that gets a uprobe. A
 * function that releases gets one site, at its start. One that allocates gets sites for its
 * arguments and for its result. An entry whose exits cannot be found gets none, and is named in
 * `unprobed` so that the report can say so. */
#pragma once

#include "user/allocators/allocator_probes.h"

/* Fills in the sites, the tail calls and the allocating code of PROBES, from its functions. */
void probe_plan(struct allocator_probes *probes, const struct code_reader *code);

/* Adds the sites that see the result of a call to the function at START. False if its exits cannot
 * be found. */
bool probe_plan_exits(struct sites *sites, const struct code_reader *code,
		      const struct allocator_probes *probes, uint64_t start, enum entry_role role);
