/* Following an allocator's tail calls out of its file, or through a pointer.
 *
 * A malloc that ends by jumping to a hook, or to another library, returns from there, so that is
 * where its result must be probed. The file does not say where that is, but the running process
 * does. A pointer that is changed later is not followed; if that may lose a result, the report is
 * lossy. An entry is an allocator's function such as malloc, and a site is an instruction that gets
 * a uprobe. */
#pragma once

#include "user/control/targets.h"

/* Follows the tail calls of ALLOCATOR, one of the target's modules, whose sites are SITES. An entry
 * that only jumps to an entry of another allocator loses its sites, and is noted among the target's
 * forwardings. Any other function that an entry jumps to gets result sites. Result sites in the
 * same file are added to SITES. The others are returned, as one list for each of the target's
 * modules; the lists and the array are to be freed. */
struct sites *tail_calls_follow(struct target *target, const struct mapped_module *allocator,
				struct sites *sites);

/* Returns whether the pointer of one of the target's forwardings (targets.h) has changed. If so,
 * all of the forwardings are forgotten. */
bool tail_calls_notice_change(struct target *target);
