/* An array whose elements are taken and given back by index, and never move.
 *
 * It is resident only where it is in use. The lowest free index is taken first, and a run of
 * elements that are all free goes back to the kernel, after which it reads as zeros. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct slots {
	char *elements;
	size_t element_size;
	uint32_t capacity;
	uint32_t taken_count;
	uint32_t end;	     /* no index from here on has ever been taken */
	uint64_t *taken;     /* a bit for each element, and so a word for each run */
	uint32_t first_open; /* the runs before this one are full */
};

void slots_init(struct slots *slots, uint32_t capacity, size_t element_size);
void slots_deinit(struct slots *slots);

/* One must be free. Its element is zeros. */
uint32_t slots_take(struct slots *slots);
void slots_give_back(struct slots *slots, uint32_t index);
