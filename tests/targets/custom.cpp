/* An allocator of the program's own, which only -S can find, and which throws. */
#include "target.h"

#include <new>

static char pool[1 << 20];
static size_t used;

extern "C" SITE void *pool_malloc(size_t size)
{
	if (size > sizeof(pool) - used)
		throw std::bad_alloc();
	used += size;
	return pool + used - size;
}

extern "C" SITE void pool_free(void *block)
{
	use(block);
}

SITE static void from_pool(long unused)
{
	try {
		use(pool_malloc(2 << 20));
		abort();
	} catch (const std::bad_alloc &) {
		use(pool_malloc(300));
	}
	pool_free(pool_malloc(500));
	use(malloc(700));
}

int main(int argc, char **argv)
{
	static const scene scenes[] = { { "pool", from_pool, nullptr }, {} };

	return play(scenes, argv);
}
