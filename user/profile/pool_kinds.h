/* The pools that allocators, runtimes and libraries keep, and how each is recognised.
 *
 * A pool takes memory in large pieces and hands it out in small ones, which allocbpf does not see.
 * The stack that is charged for a piece is whichever found the pool empty. That need not be the one
 * that holds the memory, so such a row gets no verdict, and says what to try next instead. */
#pragma once

#include "user/profile/pool_kind.h"

#include <stdbool.h>
#include <stddef.h>

/* The heap of a probed allocator; that of one without probes; and a pool that has no row here. */
extern const struct pool_kind *const probed_pool, *const hidden_pool, *const unknown_pool;

/* NULL for an empty name. One from a later release gives unknown_pool. */
const struct pool_kind *pool_kind_named(const char *name);

/* These take a function's name without parameters and template arguments. */

/* The pool that it extends; or NULL. */
const struct pool_kind *pool_kind_of_function(const char *function);

/* Whether its name has both a word for a pool and a word for growing, as arena_alloc has. */
bool function_sounds_like_pool(const char *function);

/* As xmalloc does, which may stand between a pool and the allocator. */
bool function_sounds_like_allocator(const char *function);

/* Whether it gets memory for its caller alone, though it is part of a pool or a runtime. */
bool function_bypasses_pool(const char *function);
