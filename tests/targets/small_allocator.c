/* A single-threaded allocator with the symbols of the family that entries.h is told to list. As in
 * the real ones, each entry has a copy of the fast path, and calls no other entry. */
#include "entries.h"
#include "target.h"

#include <sys/mman.h>

#define INLINE __attribute__((always_inline)) static inline
#define ALIGNED __attribute__((aligned(64))) /* as TCMalloc's entries are */
#define GRAIN 64 /* sizes are rounded up to this, and a block's header is as large */
#define CLASSES 1024
#define CHUNK_BYTES (1 << 20)

struct header {
	struct header *next_free;
	size_t size;
};

static struct header *free_lists[CLASSES];

SITE static struct header *carve(size_t size)
{
	static char *next, *end;

	if (!next || GRAIN + size > (size_t)(end - next)) {
		next = mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
		end = next + CHUNK_BYTES;
	}

	struct header *header = (struct header *)next;

	next += GRAIN + size;
	header->size = size;
	return header;
}

INLINE struct sized_block take(size_t size)
{
	if (size >= (CLASSES - 1) * GRAIN)
		return (struct sized_block){ NULL, 0 };

	size_t class = size / GRAIN + 1;
	struct header *header = free_lists[class];

	if (header)
		free_lists[class] = header->next_free;
	else
		header = carve(class * GRAIN);
	return (struct sized_block){ (char *)header + GRAIN, header->size };
}

INLINE void give_back(char *block)
{
	if (!block)
		return;

	struct header *header = (struct header *)(block - GRAIN);

	header->next_free = free_lists[header->size / GRAIN];
	free_lists[header->size / GRAIN] = header;
}

/* The compiler works this out, as LETTERS is a constant. */
INLINE long argument(const char *letters, char letter, const long *arguments, long otherwise)
{
	return strchr(letters, letter) ? arguments[strchr(letters, letter) - letters] : otherwise;
}

INLINE struct sized_block serve(const char *letters, const long *in)
{
	char *old = (char *)argument(letters, 'p', in, 0);
	char **result = (char **)argument(letters, 'r', in, 0);
	struct sized_block got = { NULL, 0 };

	if (strchr(letters, 's'))
		got = take(argument(letters, 's', in, 0) * argument(letters, 'n', in, 1));
	if (got.block && strchr(letters, 'n'))
		memset(got.block, 0, got.size);
	if (got.block && old) {
		size_t old_size = ((struct header *)(old - GRAIN))->size;

		memcpy(got.block, old, old_size < got.size ? old_size : got.size);
	}
	give_back(old);
	if (!strchr(letters, 'r') || !result)
		return got;
	*result = got.block;
	return (struct sized_block){ NULL, 0 };
}

#define DEFINE(symbol, letters)                                                                \
	ALIGNED SITE struct sized_block entry_##symbol(long a, long b, long c, long d, long e) \
	{                                                                                      \
		return serve(letters, (long[]){ a, b, c, d, e });                              \
	}

ENTRIES(DEFINE, DEFINE, DEFINE)

ALIGNED SITE void free(void *block)
{
	give_back(block);
}

#ifdef RPMALLOC
__asm__(".globl malloc; .set malloc, _Znwm");

void *rpmalloc_heap_acquire(void)
{
	return free_lists;
}

void rpmalloc_heap_free_all(void *heap)
{
	memset(heap, 0, sizeof(free_lists));
}
#elif defined(WITH_FLAGS)
/* An entry that no allocator is known to have, and that malloc uses too. */
SITE void *alloc_with_flags(size_t size, int flags)
{
	return take(size).block;
}

SITE void *malloc(size_t size)
{
	return alloc_with_flags(size, 0);
}
#else
SITE void *malloc(size_t size)
{
	return take(size).block;
}
#endif

#ifdef TCMALLOC
__asm__(".globl TCMallocInternalMalloc; .set TCMallocInternalMalloc, malloc");
#endif

/* Entries that no allocator is known to have. */

SITE void *obtain(long flavour, size_t size)
{
	return take(size).block;
}

SITE void relinquish(long flavour, void *block)
{
	give_back(block);
}

#ifdef SNMALLOC
/* Only its name gives this one away. */
SITE void *sn_alloc_pinned(size_t size)
{
	static char pinned[4096];
	static size_t used;

	return pinned + (used += size);
}
#endif

/* Functions that are no further way into the allocator, though they might seem so. */

SITE size_t malloc_usable_size(void *block)
{
	return ((struct header *)((char *)block - GRAIN))->size;
}

SITE size_t malloc_free_list_count(void)
{
	size_t count = 0;

	for (int i = 0; i < CLASSES; i++)
		count += free_lists[i] != NULL;
	return count;
}

SITE void *checked_alloc(size_t size)
{
	void *block = malloc(size);

	require(block != NULL);
	return block;
}
