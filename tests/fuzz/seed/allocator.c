/* Built as the seed of the ELF fuzzer: a small file with an allocator, CFI and inlined calls. */
#include <stddef.h>

void *grow(size_t size);
static char *next, *end;

static inline void *take(size_t size)
{
	return (next += size) - size;
}

void *malloc(size_t size)
{
	return size < (size_t)(end - next) ? take(size) : grow(size);
}

void *tc_malloc(size_t size) __attribute__((alias("malloc"), malloc, alloc_size(1), nothrow, leaf));

void *throwing_new(size_t size) __asm__("_Znwm");
void *throwing_new(size_t size)
{
	void *block;

	while (!(block = malloc(size)))
		end = grow(0);
	return block;
}

void free(void *block)
{
	if (block)
		next = block;
}

/* For a linker to fold with the one above. */
void twin(void *block)
{
	if (block)
		next = block;
}
