/* A global allocator as a recent rustc lays it out, for where there is none to test with. The four
 * functions have mangled names, and leave their work to methods whose first argument is the
 * allocator. With INLINED, the release is also inlined into one of its callers. */
#include "target.h"

#define SHIM(length_and_name) __asm__("_RNvCs4Bz2dlmPLaw_7___rustc" length_and_name)
#define BLOCK_BYTES 4096

static struct pool {
	void *free_list;
	size_t used;
	char blocks[1000][BLOCK_BYTES];
} pool;

SITE static void *pool_alloc(struct pool *self, size_t alignment, size_t size)
{
	void *block = self->free_list;

	if (size > BLOCK_BYTES)
		return NULL;
	if (!block)
		return self->blocks[self->used++];
	self->free_list = *(void **)block;
	return block;
}

__attribute__((always_inline)) static inline void push(struct pool *self, void *block)
{
	*(void **)block = self->free_list;
	self->free_list = block;
}

SITE static void pool_dealloc(struct pool *self, void *block)
{
	push(self, block);
}

SITE static void *pool_realloc(struct pool *self, void *old, size_t alignment, size_t old_size,
			       size_t size)
{
	void *block = memcpy(pool_alloc(self, alignment, size), old, old_size);

	pool_dealloc(self, old);
	return block;
}

void *rust_alloc(size_t size, size_t alignment) SHIM("12___rust_alloc");
void rust_dealloc(void *block, size_t size, size_t alignment) SHIM("14___rust_dealloc");
void *rust_realloc(void *old, size_t old_size, size_t alignment, size_t size)
	SHIM("14___rust_realloc");

static volatile int lock;

/* Callers have copies of this too, which does no harm. */
__attribute__((always_inline)) static inline void *alloc_under_lock(size_t size, size_t alignment)
{
	while (__sync_lock_test_and_set(&lock, 1))
		;

	void *block = pool_alloc(&pool, alignment, size);

	lock = 0;
	return block;
}

SITE void *rust_alloc(size_t size, size_t alignment)
{
	return alloc_under_lock(size, alignment);
}

SITE void *rust_realloc(void *old, size_t old_size, size_t alignment, size_t size)
{
	return pool_realloc(&pool, old, alignment, old_size, size);
}

#ifdef INLINED
#define DEALLOC(block) push(&pool, block)
#else
#define DEALLOC(block) pool_dealloc(&pool, block)
#endif

SITE void rust_dealloc(void *block, size_t size, size_t alignment)
{
	DEALLOC(block);
}

SITE static void kept(void)
{
	use(rust_alloc(1000, 8));
}

SITE static void grown(void)
{
	use(rust_realloc(alloc_under_lock(100, 8), 100, 8, 3000));
}

SITE static void dropped(void)
{
	rust_dealloc(rust_alloc(100, 8), 100, 8);
	DEALLOC(rust_alloc(4000, 8));
}

static void all(long unused)
{
	for (int i = 0; i < 50; i++) {
		kept();
		grown();
		dropped();
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "all", all, NULL }, { NULL, NULL, NULL } };

	return play(scenes, argv);
}
