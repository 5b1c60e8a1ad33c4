/* The pools that allocators, runtimes and libraries keep, and how each is recognised.
 *
 * A pool takes memory in large pieces and hands it out in small ones, which allocbpf does not see.
 * The stack that is charged for a piece is whichever found the pool empty. That need not be the one
 * that holds the memory, so such a row gets no verdict, and says what to try next instead. */
#pragma once

#include "user/profile/pool_kind.h"

#include <stdbool.h>
#include <stddef.h>

/* Three general kinds: the heap of an allocator that has probes, the heap of an allocator that has
 * none, and a pool that is not in the table of known kinds. */
extern const struct pool_kind *const probed_pool, *const hidden_pool, *const unknown_pool;

/* Returns the kind with this NAME, or NULL if NAME is empty. A name that is not known, as in a
 * profile that a later release saved, gives unknown_pool. */
const struct pool_kind *pool_kind_named(const char *name);

/* The functions below take a function's name without parameters and template arguments. */

/* Returns the kind of pool that FUNCTION gets more memory for, or NULL. */
const struct pool_kind *pool_kind_of_function(const char *function);

/* Whether the name has both a word for a pool and a word for growing, as arena_alloc has. */
bool function_sounds_like_pool(const char *function);

/* Whether the name suggests a wrapper of the allocator, such as xmalloc. Such a frame may stand
 * between a pool and the allocator. */
bool function_sounds_like_allocator(const char *function);

/* Whether FUNCTION gets memory for its caller alone, although it is part of a pool or a runtime. */
bool function_bypasses_pool(const char *function);
