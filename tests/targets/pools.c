/* Pools that an innocent caller extends, beside leaks that only sound like them. */
#include "target.h"

#include <apr_general.h>
#include <apr_pools.h>
#include <sys/mman.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
#include <obstack.h>

#define CHUNK_BYTES (16 * 1024)

static apr_pool_t *server;
static struct obstack symbols;

SITE static void render_page(apr_pool_t *request)
{
	for (int i = 0; i < 20; i++)
		memset(use(apr_palloc(request, 2000)), 1, 2000);
}

/* The leak: it takes from the wrong pool, and so uses up what the requests gave back. */
SITE static void log_access(void)
{
	memset(use(apr_palloc(server, 2000)), 1, 2000);
}

SITE static void intern_symbol(void)
{
	use(obstack_alloc(&symbols, 500));
}

SITE static void *xmalloc(size_t size)
{
	return use(malloc(size));
}

SITE static void *arena_alloc(size_t size)
{
	static char *next, *end;

	if (next + size > end) {
		next = xmalloc(CHUNK_BYTES);
		end = next + CHUNK_BYTES;
	}
	return (next += size) - size;
}

SITE static void make_node(void)
{
	memset(use(arena_alloc(1000)), 1, 1000);
}

SITE static void spool_alloc(void)
{
	memset(use(malloc(5000)), 1, 5000);
}

SITE static void conn_pool_alloc_buffer(void)
{
	memset(use(malloc(5000)), 1, 5000);
}

SITE static void decode_frame(void)
{
	memset(use(malloc(5000)), 1, 5000);
}

SITE static void pool_grow_and_decode(void)
{
	decode_frame();
	use(NULL);
}

SITE static void pool_alloc_handle(void)
{
	memset(use(malloc(100)), 1, 100);
}

SITE static void map_buffer(void)
{
	memset(use(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), 1,
	       4096);
}

static void prepare(long unused)
{
	apr_initialize();
	apr_pool_create(&server, NULL);
	obstack_init(&symbols);
}

static void serve(long requests)
{
	while (requests--) {
		apr_pool_t *request;

		apr_pool_create(&request, server);
		render_page(request);
		apr_pool_destroy(request);
		log_access();
		intern_symbol();
		make_node();
		spool_alloc();
		conn_pool_alloc_buffer();
		pool_grow_and_decode();
		pool_alloc_handle();
		map_buffer();
		usleep(5000);
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "serve", serve, prepare },
		{ NULL },
	};

	return play(scenes, argv);
}
