#include "user/base/slots.h"

#include "user/base/memory.h"

#include <string.h>
#include <sys/mman.h>

#define RUN_LENGTH 64

static size_t mapped_bytes(const struct slots *slots)
{
	return roundup(slots->capacity, RUN_LENGTH) * slots->element_size;
}

void slots_init(struct slots *slots, uint32_t capacity, size_t element_size)
{
	*slots = (struct slots){
		.element_size = element_size,
		.capacity = capacity,
		.taken = NEW_ARRAY(uint64_t, howmany(capacity, RUN_LENGTH)),
	};
	slots->elements = mmap(NULL, mapped_bytes(slots), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (slots->elements == MAP_FAILED)
		xmalloc_failed(mapped_bytes(slots));
}

void slots_deinit(struct slots *slots)
{
	munmap(slots->elements, mapped_bytes(slots));
	free(slots->taken);
}

uint32_t slots_take(struct slots *slots)
{
	while (slots->taken[slots->first_open] == UINT64_MAX)
		slots->first_open++;

	uint64_t *run = &slots->taken[slots->first_open];
	unsigned bit = __builtin_ctzll(~*run);
	uint32_t index = slots->first_open * RUN_LENGTH + bit;

	*run |= (uint64_t)1 << bit;
	slots->taken_count++;
	slots->end = MAX(slots->end, index + 1);
	return index;
}

void slots_give_back(struct slots *slots, uint32_t index)
{
	uint32_t run = index / RUN_LENGTH;

	memset(slots->elements + index * slots->element_size, 0, slots->element_size);
	slots->taken[run] &= ~((uint64_t)1 << index % RUN_LENGTH);
	slots->taken_count--;
	slots->first_open = MIN(slots->first_open, run);
	if (slots->taken[run])
		return;

	size_t page = getpagesize(), run_bytes = RUN_LENGTH * slots->element_size;
	size_t start = roundup(run * run_bytes, page), end = (run + 1) * run_bytes / page * page;

	if (start < end)
		madvise(slots->elements + start, end - start, MADV_DONTNEED);
}
