/* Replaces the C library's malloc, and yet links the parts of the library that are next to it. */
#include "target.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#define NEIGHBOUR gnu_get_libc_version
#else
#define NEIGHBOUR atexit
#endif

static _Alignas(16) char pool[1 << 20];
static size_t used;

SITE void *malloc(size_t size)
{
	void *block = pool + used;

	used += size / 16 * 16 + 16;
	require(used < sizeof(pool) / 2);
	return block;
}

SITE void free(void *block)
{
	use(block);
}

void *calloc(size_t count, size_t size)
{
	return use(malloc(count * size));
}

void *realloc(void *block, size_t size)
{
	return block ? memmove(malloc(size), block, size) : malloc(size);
}

SITE static void leak(long unused)
{
	use((void *)NEIGHBOUR);
	use(malloc(300));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "leak", leak, NULL }, { NULL, NULL, NULL } };

	return play(scenes, argv);
}
