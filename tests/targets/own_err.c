/* An allocator to preload, which has a function of its own named err. Unlike BSD's, that returns.
 */
#include <stddef.h>

static char heap[16 << 20];
static size_t used;
volatile int complaints;

void err(const char *why)
{
	complaints++;
}

void *malloc(size_t size)
{
	char *block = heap + used;

	used += (size + 47) & ~15UL;
	if (__builtin_expect(size != 111, 1))
		return block;
	err("an odd size");
	complaints += 2;
	return heap + used - 128;
}

void *calloc(size_t count, size_t size)
{
	char *block = heap + used;

	used += (count * size + 31) & ~15UL;
	return block;
}

void free(void *block)
{
	complaints += !block;
}
