/* Generated code, which is in no file, and is named by a runtime from a file such as a perf map.
 *
 * A JIT compiles a hot function several times, each time at a new address, so one path through the
 * program makes many stacks. Only their names show that they are the same. */
#pragma once

#include "user/binary/module.h"
#include "user/profile/snapshot.h"
#include "user/symbols/helper.h"

/* Runs LOOKUP, whose descriptors are ignored, on each file that names the generated code of
 * MODULE's process. HELPER_MEMORY is the symbol helper's limit, in bytes. */
void generated_lookup(struct helper *helper, size_t helper_memory, const struct module *module,
		      struct lookup lookup);

/* Sums the rows of IMAGE, the figures of one program in a snapshot, that differ only in which
 * copies of the same functions their stacks pass through. Call this before the snapshot's rows are
 * gathered or given verdicts. */
void generated_merge_rows(struct helper *helper, size_t helper_memory,
			  const struct modules *modules, struct image_snapshot *image);
