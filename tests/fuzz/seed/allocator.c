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

/* An entry that is in no table. */
void *take_some(size_t size)
{
	return size < (size_t)(end - next) ? take(size) : grow(size);
}

/* Rust's allocator, which forwards to functions of its own. */
__attribute__((noinline)) static void *pool_alloc(char **pool, size_t size)
{
	return (*pool += size) - size;
}

void *rust_alloc(size_t size) __asm__("__rust_alloc");
void *rust_alloc(size_t size)
{
	return pool_alloc(size & 1 ? &next : &end, size);
}

void rust_dealloc(void *block) __asm__("_RNvCs1_7___rustc14___rust_dealloc");
void rust_dealloc(void *block)
{
	end = block;
}

/* The descriptor of a restartable sequence. */
__attribute__((section("__rseq_cs"), used)) static void *descriptor[] = { 0, (char *)malloc + 8,
									  (void *)8, take_some };
