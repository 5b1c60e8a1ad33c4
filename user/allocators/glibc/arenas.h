/* Recognising the arenas from which glibc's malloc serves threads other than the first.
 *
 *     Each is a reservation of 64 MiB, aligned to its size, of which only the part in use is made
 * accessible. /proc shows it as plain anonymous memory, so the header at its start is read to tell.
 */
#pragma once

#include "user/process/maps.h"

/* The end of the reservation if MAPPING begins an arena, and else 0. Its first page must be in use,
 * as reading would otherwise map it. */
uint64_t glibc_arena_end(const struct process *process, const struct mapping *mapping);
