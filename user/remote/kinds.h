/* Guessing what a process's mappings are for: a thread's stack, an allocator's arena, a library,
 * and so on.
 *
 * This is for mappings that were made before tracing began, where no system call was seen that
 * would tell. It goes by names, shapes and a few words at the start of a mapping. It never reads
 * a page that is not in use, since that would make the process larger. */
#pragma once

#include "user/process/maps.h"
#include "user/profile/regions.h"

/* If MAPPING begins an allocator's arena, returns the address at which that arena ends; else 0. See
 * user/allocators/. */
typedef uint64_t arena_finder(const struct process *process, const struct mapping *mapping);

typedef void kind_visitor(void *context, const struct mapping *mapping, enum memory_kind kind);

/* Whether MAPPING is a piece of a System V segment or of an AIO ring. */
bool mapping_is_segment(const struct mapping *mapping);

/* Calls VISIT for each of the process's mappings in order, with a guess at its kind. A mapping may
 * be visited as two parts. */
void kinds_visit(const struct process *process, arena_finder *find_arena, kind_visitor *visit,
		 void *context);
