/* Generated code, which is in no file, and is named by a runtime from a file such as a perf map.
 *
 * A JIT compiles a hot function several times, each time at a new address, so one path through the
 * program makes many stacks. Only their names show that they are the same. */
#pragma once

#include "user/binary/module.h"
#include "user/profile/snapshot.h"
#include "user/symbols/helper.h"

/* Runs LOOKUP, whose descriptors are ignored, on each such file that the module's process has. */
void generated_lookup(struct helper *helper, size_t helper_memory, const struct module *module,
		      struct lookup lookup);

/* Sums the rows that differ only in which copies of the same functions they pass through. Its
 * snapshot must not have been gathered or judged yet. */
void generated_merge_rows(struct helper *helper, size_t helper_memory,
			  const struct modules *modules, struct image_snapshot *image);
