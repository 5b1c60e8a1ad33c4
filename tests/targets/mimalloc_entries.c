/* Each of mimalloc's own entries that yields a block, declared by mimalloc's header. Call N leaves
 * one block of 16 * N bytes. */
#include "target.h"

#include <mimalloc.h>
#include <setjmp.h>
#include <signal.h>

#define ALIGNMENT 64
#define SIZE (16 * ++calls)
#define COUNT_AND_SIZE ++calls, 16
#define OLD mi_malloc(1)
#define IMPOSSIBLE ((size_t)1 << 62)
#define OVERFLOWS_TO_0 (size_t) use((void *)(1UL << 32)), 1UL << 32

/* With and without a heap; and those two again aligned, and aligned at an offset. */
#define BOTH(name, ...)              \
	use(mi_##name(__VA_ARGS__)); \
	use(mi_heap_##name(heap, __VA_ARGS__))
#define ALL(name, ...)                                \
	BOTH(name, __VA_ARGS__);                      \
	BOTH(name##_aligned, __VA_ARGS__, ALIGNMENT); \
	BOTH(name##_aligned_at, __VA_ARGS__, ALIGNMENT, 16)

static size_t calls;
static mi_heap_t *heap;

static void make_heap(long unused)
{
	heap = mi_heap_new();
}

SITE static void every_entry(void)
{
	BOTH(malloc_small, SIZE);
	use(mi_zalloc_small(SIZE));
	ALL(malloc, SIZE);
	ALL(zalloc, SIZE);
	ALL(calloc, COUNT_AND_SIZE);
	ALL(realloc, OLD, SIZE);
	ALL(rezalloc, OLD, SIZE);
	ALL(recalloc, OLD, COUNT_AND_SIZE);
	BOTH(mallocn, COUNT_AND_SIZE);
	BOTH(reallocn, OLD, COUNT_AND_SIZE);
	BOTH(reallocf, OLD, SIZE);
	use(mi_new(SIZE));
	use(mi_new_n(COUNT_AND_SIZE));
	use(mi_new_aligned(SIZE, ALIGNMENT));
	use(mi_new_nothrow(SIZE));
	use(mi_new_aligned_nothrow(SIZE, ALIGNMENT));
	use(mi_new_realloc(OLD, SIZE));
	use(mi_new_reallocn(OLD, COUNT_AND_SIZE));
	use(mi_heap_alloc_new(heap, SIZE));
	use(mi_heap_alloc_new_n(heap, COUNT_AND_SIZE));
	use(mi_reallocarray(OLD, COUNT_AND_SIZE));
	use(mi_aligned_recalloc(OLD, COUNT_AND_SIZE, ALIGNMENT));
	use(mi_memalign(ALIGNMENT, SIZE));
	use(mi_aligned_alloc(16, SIZE));
	use(mi_valloc(SIZE));
	use(NULL);
}

SITE static void then_freed(void)
{
	require(!mi_reallocf(mi_malloc(100), IMPOSSIBLE));
	require(!mi_heap_reallocf(heap, mi_malloc(100), IMPOSSIBLE));
}

SITE static void then_kept(void)
{
	require(!mi_reallocn(mi_malloc(100), OVERFLOWS_TO_0));
}

static void all(long unused)
{
	every_entry();
	then_freed();
	then_kept();
}

static jmp_buf escape;

static void jump_out(int signal)
{
	longjmp(escape, 1);
}

/* Debian builds mimalloc as C, so it aborts where it would throw. */
static void failing_new(long unused)
{
	signal(SIGABRT, jump_out);
	use(mi_malloc(1));
	if (!setjmp(escape)) {
		use(mi_heap_alloc_new_n(heap, OVERFLOWS_TO_0));
		_exit(1);
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "all", all, make_heap },
					       { "failing", failing_new, make_heap },
					       { NULL, NULL, NULL } };

	return play(scenes, argv);
}
