#include "user/profile/pool_kinds.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/profile/runtime_table.h"

#include <ctype.h>
#include <string.h>

static const struct pool_kind pool_kinds[] = {
	{ .name = "the allocator's heap",
	  .next_step = "the heap view (--view heap) shows who holds its blocks" },
	{ .name = "the heap of an allocator without probes",
	  .next_step = "trace a build that keeps the allocator's symbols, linked without LTO" },
	{ .name = "a pool",
	  .next_step = "switch the pool off for a trace, so that each block comes from malloc",
	  .functions = { "_obstack_newchunk", "std::pmr::monotonic_buffer_resource::",
			 "std::pmr::unsynchronized_pool_resource::",
			 "std::pmr::synchronized_pool_resource::", "__gnu_cxx::__pool_alloc_base::",
			 "boost::pool::malloc_need_resize",
			 "boost::pool::ordered_malloc_need_resize", "do_slabs_newslab" } },
	{ .name = "an APR pool",
	  .next_step = "look for a pool that outlives the request, or trace with an APR that is "
		       "built with --enable-pool-debug",
	  .functions = { "apr_palloc", "apr_pvsprintf", "apr_pool_create", "apr_allocator_alloc",
			 "apr_bucket_alloc" } },
	{ .name = "an nginx pool",
	  .next_step = "trace an nginx that is built with -DNGX_DEBUG_PALLOC",
	  .functions = { "ngx_palloc_block", "ngx_memalign" } },
	{ .name = "a PostgreSQL memory context",
	  .next_step = "SELECT pg_log_backend_memory_contexts(PID) shows which context grows",
	  .functions = { "AllocSet", "GenerationAlloc", "SlabAlloc", "BumpAlloc", "palloc",
			 "MemoryContextAlloc" } },
	{ .name = "Netty's buffer pool",
	  .next_step = "trace with -Dio.netty.allocator.type=unpooled, or turn on Netty's own "
		       "leak detector",
	  .functions = { "io.netty.buffer.PoolArena",
			 "io.netty.buffer.AdaptivePoolingAllocator" } },
	{ .name = "Perl's arenas",
	  .next_step = "look for Perl values that are kept, as with Devel::MAT",
	  .functions = { "Perl_more_sv", "Perl_more_bodies" } },
};

const struct pool_kind *const probed_pool = &pool_kinds[0], *const hidden_pool = &pool_kinds[1],
			      *const unknown_pool = &pool_kinds[2];

/* Every kind has an index, from 0. NULL after the last. */
static const struct pool_kind *pool_kind_at(size_t index)
{
	if (index < ARRAY_SIZE(pool_kinds))
		return &pool_kinds[index];
	index -= ARRAY_SIZE(pool_kinds);
	return runtime_heaps[index].name ? &runtime_heaps[index] : NULL;
}

const struct pool_kind *pool_kind_named(const char *name)
{
	for (size_t i = 0; pool_kind_at(i); i++)
		if (!strcmp(name, pool_kind_at(i)->name))
			return pool_kind_at(i);
	return *name ? unknown_pool : NULL;
}

const struct pool_kind *pool_kind_of_function(const char *function)
{
	const struct pool_kind *kind;

	for (size_t index = 0; (kind = pool_kind_at(index)); index++)
		for (size_t i = 0; i < MAX_POOL_FUNCTIONS && kind->functions[i]; i++)
			if (starts_with(function, kind->functions[i]))
				return kind;
	return NULL;
}

/* A word begins after what is not a letter, or at a capital. So "spool" has no "pool". */
static bool has_any_word(const char *name, const char *const *words)
{
	for (; *words; words++)
		for (const char *at = name; (at = strcasestr(at, *words)); at++)
			if (at == name || !isalpha((unsigned char)at[-1]) ||
			    isupper((unsigned char)*at))
				return true;
	return false;
}

bool function_sounds_like_pool(const char *function)
{
	static const char *const pools[] = { "pool", "mempool", "arena", "slab", "bump", NULL };
	static const char *const growing[] = { "grow",	    "extend",	 "expand",
					       "refill",    "new_chunk", "newchunk",
					       "add_chunk", "addchunk",	 NULL };
	static const char *const not_of_memory[] = {
		"thread", "worker", "task", "job", "conn", NULL
	};

	return has_any_word(function, pools) && !has_any_word(function, not_of_memory) &&
	       (has_any_word(function, growing) || function_sounds_like_allocator(function));
}

bool function_sounds_like_allocator(const char *function)
{
	return strcasestr(function, "alloc");
}

bool function_bypasses_pool(const char *function)
{
	static const char *const starts[] = {
		"apr_palloc_debug",
		"apr_pcalloc_debug",
		"ngx_create_pool",
		"ngx_pmemalign",
		"io.netty.buffer.PoolArena.allocateHuge",
		"syscall.",
		"golang.org/x/sys/",
		/* Arrow's pools only count what they pass on. */
		"arrow::",
		NULL,
	};

	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (starts_with_any(function, runtime_kinds[i].unpooled_functions))
			return true;
	return starts_with_any(function, starts);
}
