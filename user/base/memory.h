/* Allocation, scope guards, and the budget that every table draws on.
 *
 * Tables ask their budget before they grow, so malloc itself failing is not a case to recover
 * from: libiberty's xmalloc family ends the run, which leaves the targets unharmed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

/* sys/param.h's evaluate twice, and a second read of a target's memory need not agree. */
#undef MIN
#undef MAX
#define MIN(left, right) CHOOSE(left, <, right, __COUNTER__)
#define MAX(left, right) CHOOSE(left, >, right, __COUNTER__)
#define CHOOSE(left, order, right, number) CHOOSE_AS(left, order, right, number)
#define CHOOSE_AS(left, order, right, number)                                                  \
	({                                                                                     \
		__typeof__((left) + (right)) first##number = (left), second##number = (right); \
		first##number order second##number ? first##number : second##number;           \
	})

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)xcalloc(count, sizeof(type)))

/* Adds an element to an array that only ever grows this way, and yields its address. */
#define APPEND(array, count)                                                          \
	((array) = with_room_for_one((array), (count), sizeof(__typeof__(*(array)))), \
	 &(array)[(count)++])

static inline void *with_room_for_one(void *array, size_t count, size_t element_size)
{
	return count & (count - 1) ? array : xrealloc(array, MAX(count * 2, 1) * element_size);
}

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* qsort, for arrays that may be empty and NULL. */
#define SORT(array, count, compare) \
	((count) ? qsort(array, count, sizeof(__typeof__(*(array))), compare) : (void)0)

#define SCOPED __attribute__((cleanup(free_scoped)))
#define SCOPED_FD __attribute__((cleanup(close_scoped)))
#define SCOPED_FILE __attribute__((cleanup(fclose_scoped)))

static inline void free_scoped(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_scoped(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void fclose_scoped(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* Moves a descriptor out of its scope guard. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* A share of --max-memory. One thread uses each. */
struct budget {
	size_t limit;
	size_t used;
	bool is_shared; /* by processes, none of which may crowd out the rest */
};

/* Whether one who holds OWN bytes of the budget has had its share. In a shared one that is twice
 * what is still free, so there is always room left for the next. */
static inline bool budget_is_spent(const struct budget *budget, size_t own)
{
	return budget->used + (budget->is_shared ? own / 2 : 0) > budget->limit;
}

/* What malloc spends on a block of SIZE. */
static inline size_t footprint(size_t size)
{
	return roundup(size + sizeof(size_t), 16);
}

/* Zeroed memory, or NULL if the budget has no room. */
static inline void *budget_allocate(struct budget *budget, size_t size)
{
	if (budget->used + footprint(size) > budget->limit)
		return NULL;
	budget->used += footprint(size);
	return xcalloc(1, size);
}

/* For the little that must exist whatever the budget says. It still counts. */
static inline void *budget_overdraw(struct budget *budget, size_t size)
{
	budget->used += footprint(size);
	return xcalloc(1, size);
}

static inline void budget_free(struct budget *budget, void *memory, size_t size)
{
	if (memory)
		budget->used -= footprint(size);
	free(memory);
}
