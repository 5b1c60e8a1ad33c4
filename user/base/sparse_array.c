#include "user/base/sparse_array.h"

#include "user/base/memory.h"

#include <string.h>
#include <sys/mman.h>

#define RUN_LENGTH 64

static size_t mapped_bytes(const struct sparse_array *array)
{
	return roundup(array->capacity, RUN_LENGTH) * array->element_size;
}

void sparse_array_init(struct sparse_array *array, uint32_t capacity, size_t element_size)
{
	*array = (struct sparse_array){
		.element_size = element_size,
		.capacity = capacity,
		.taken = NEW_ARRAY(uint64_t, howmany(capacity, RUN_LENGTH)),
	};
	array->elements = mmap(NULL, mapped_bytes(array), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (array->elements == MAP_FAILED)
		xmalloc_failed(mapped_bytes(array));
}

void sparse_array_deinit(struct sparse_array *array)
{
	munmap(array->elements, mapped_bytes(array));
	free(array->taken);
}

uint32_t sparse_array_take(struct sparse_array *array)
{
	while (array->taken[array->first_open] == UINT64_MAX)
		array->first_open++;

	uint64_t *run = &array->taken[array->first_open];
	unsigned bit = __builtin_ctzll(~*run);
	uint32_t index = array->first_open * RUN_LENGTH + bit;

	*run |= (uint64_t)1 << bit;
	array->taken_count++;
	array->end = MAX(array->end, index + 1);
	return index;
}

void sparse_array_give_back(struct sparse_array *array, uint32_t index)
{
	uint32_t run = index / RUN_LENGTH;

	memset(array->elements + index * array->element_size, 0, array->element_size);
	array->taken[run] &= ~((uint64_t)1 << index % RUN_LENGTH);
	array->taken_count--;
	array->first_open = MIN(array->first_open, run);
	if (array->taken[run])
		return;

	size_t page = page_bytes(), run_bytes = RUN_LENGTH * array->element_size;
	size_t start = roundup(run * run_bytes, page), end = (run + 1) * run_bytes / page * page;

	if (start < end)
		madvise(array->elements + start, end - start, MADV_DONTNEED);
}
