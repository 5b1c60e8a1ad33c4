/* Growing arrays, and sorting and searching them.
 *
 * An array is a plain pointer and a count, which start as NULL and 0, and it is given back with
 * free(). It needs no third member for its capacity, which is always at least the count rounded up
 * to a power of two. So the owner may lower the count at any time, but only APPEND() may raise it,
 * and an array that was allocated in another way must not be appended to. */
#pragma once

#include <stdlib.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

/* Adds an element, which is not initialised, and yields its address. The array may be reallocated,
 * so pointers to its other elements become invalid. */
#define APPEND(array, count)                                                            \
	((array) = array_grown_if_full((array), (count), sizeof(__typeof__(*(array)))), \
	 &(array)[(count)++])

static inline void *array_grown_if_full(void *array, size_t count, size_t element_size)
{
	return count & (count - 1) ? array : xrealloc(array, (count * 2 ?: 1) * element_size);
}

/* Whether one of the COUNT elements equals VALUE. */
#define CONTAINS(array, count, value)                                      \
	({                                                                 \
		size_t left_to_see = (count);                              \
		while (left_to_see && (array)[left_to_see - 1] != (value)) \
			left_to_see--;                                     \
		left_to_see > 0;                                           \
	})

/* Removes the elements for which CONDITION, an expression in which `it` points to the element, is
 * false. The rest keep their order. */
#define KEEP_IF(array, count, condition)                     \
	({                                                   \
		size_t kept_ = 0;                            \
		for (size_t i_ = 0; i_ < (count); i_++) {    \
			const __auto_type it = &(array)[i_]; \
			if (condition)                       \
				(array)[kept_++] = *it;      \
		}                                            \
		(count) = kept_;                             \
	})

/* Yields -1, 0 or 1, as the comparison functions of SORT() and SEARCH() must return. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* Defines a comparison function called NAME, which sorts elements of TYPE by ascending KEY. KEY is
 * an expression in which `it` points to the element. */
#define DEFINE_ORDER(name, type, key)                        \
	static int name(const void *left, const void *right) \
	{                                                    \
		const __typeof__(type) *it = left;           \
		const __auto_type left_key = (key);          \
                                                             \
		it = right;                                  \
		return COMPARE(left_key, key);               \
	}

/* qsort() and bsearch(), for arrays that may be empty and NULL. */
#define SORT(array, count, compare) \
	((count) ? qsort(array, count, sizeof(__typeof__(*(array))), compare) : (void)0)
#define SEARCH(key, array, count, compare) \
	((count) ? bsearch(key, array, count, sizeof(__typeof__(*(array))), compare) : NULL)
