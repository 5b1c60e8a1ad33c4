/* An array of a fixed capacity, whose elements are taken and given back by index and never move.
 *
 * All of it is reserved at the start, but it is resident only where it is in use. The lowest free
 * index is taken first, which keeps the elements in use together. A run of elements that are all
 * free goes back to the kernel, after which it reads as zeros. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sparse_array {
	char *elements;
	size_t element_size;
	uint32_t capacity;
	uint32_t taken_count;
	uint32_t end;	 /* no index from here on has ever been taken */
	uint64_t *taken; /* a bit for each element; the 64 elements of one word are called a run */
	uint32_t first_open; /* the runs before this one are full */
};

void sparse_array_init(struct sparse_array *array, uint32_t capacity, size_t element_size);
void sparse_array_deinit(struct sparse_array *array);

/* Takes the lowest free index and returns it. The array must not be full. The element is all
 * zeros. */
uint32_t sparse_array_take(struct sparse_array *array);
void sparse_array_give_back(struct sparse_array *array, uint32_t index);
