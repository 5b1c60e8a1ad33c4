/* Calls each entry that entries.h lists. Allocating call N leaves one block of 64 * N bytes. */
#include "entries.h"

#include "target.h"

#define ALIGNMENT 16
#define OLD_BYTES 64

void *rpmalloc_heap_acquire(void) __attribute__((weak));
void rpmalloc_heap_free_all(void *heap) __attribute__((weak));
void *obtain(long flavour, size_t size) __attribute__((weak));
void relinquish(long flavour, void *block) __attribute__((weak));
void *sn_alloc_pinned(size_t size) __attribute__((weak));
void *checked_alloc(size_t size) __attribute__((weak));
size_t malloc_free_list_count(void) __attribute__((weak));
size_t malloc_usable_size(void *block);

static long calls, in[5];
static void *heap, *stored;

SITE static void *old_block(const char *letters)
{
#ifdef RPMALLOC
	if (strchr(letters, 'h'))
		return use(entry_rpmalloc_heap_alloc((long)heap, OLD_BYTES, 0, 0, 0).block);
#endif
	return use(malloc(OLD_BYTES));
}

static long argument(const char *letters, char letter)
{
	switch (letter) {
	case 's':
		return strchr(letters, 'n') ? 64 : 64 * calls;
	case 'n':
		return calls;
	case 'p':
		return (long)old_block(letters);
	case 'a':
		return ALIGNMENT;
	case 'o':
		return OLD_BYTES;
	case 'r':
		return (long)&stored;
	case 'h':
		return (long)heap;
	default:
		return 0;
	}
}

static void prepare(const char *letters)
{
	calls += strchr(letters, 's') != NULL;
	for (size_t i = 0; letters[i]; i++)
		in[i] = argument(letters, letters[i]);
}

static inline void check_size(struct sized_block got)
{
	require(got.size == malloc_usable_size(got.block));
}

#define CALL(symbol, letters) (prepare(letters), entry_##symbol(in[0], in[1], in[2], in[3], in[4]))
#define PLAIN(symbol, letters) use(CALL(symbol, letters).block);
#define SIZED(symbol, letters) check_size(CALL(symbol, letters));

SITE static void every_entry(long unused)
{
	ENTRIES(PLAIN, SIZED, PLAIN)
	dprintf(STDOUT_FILENO, "%ld calls\n", calls);
}

SITE static void harmless(long unused)
{
	require(malloc_usable_size(checked_alloc(100)) >= malloc_free_list_count());
}

SITE static void unknown_allocation(long unused)
{
	use(obtain(1, 100));
}

SITE static void unknown_release(long unused)
{
	relinquish(1, malloc(100));
}

SITE static void unknown_name(long unused)
{
	use(sn_alloc_pinned(100));
}

#ifdef CALLS_WITH_FLAGS
void *alloc_with_flags(size_t size, int flags);

__attribute__((used)) static void with_flags(void)
{
	use(alloc_with_flags(100, 1));
}
#endif

SITE static void whole_heap(long unused)
{
	old_block("h");
	rpmalloc_heap_free_all(heap);
}

static void make_heap(long unused)
{
	heap = rpmalloc_heap_acquire ? rpmalloc_heap_acquire() : NULL;
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "all", every_entry, make_heap },
		{ "harmless", harmless, NULL },
		{ "obtain", unknown_allocation, NULL },
		{ "relinquish", unknown_release, NULL },
		{ "sn_alloc_pinned", unknown_name, NULL },
		{ "rpmalloc_heap_free_all", whole_heap, make_heap },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
