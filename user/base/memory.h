/* Allocation, and guards that free a pointer or close a file at the end of its scope.
 *
 * The budgets (budget.h) keep the tables within --max-memory, so a failure of malloc itself is not
 * a case to recover from. libiberty's xmalloc family then ends the run, which leaves the targets
 * unharmed. */
#pragma once

#include "user/base/array.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* The MIN() and MAX() of sys/param.h evaluate an argument twice, and two reads of a traced
 * process's memory need not agree. These evaluate each argument once. */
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

/* A subtraction that stops at 0. */
static inline uint64_t excess(uint64_t value, uint64_t over)
{
	return value - MIN(value, over);
}

/* Unlike llabs(), it takes the most negative value too. */
static inline uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* The size of the kernel's pages, which is a power of two. */
static inline uint64_t page_bytes(void)
{
	return getpagesize();
}

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)xcalloc(count, sizeof(type)))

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

/* Returns the descriptor in *FD and sets *FD to -1, so that SCOPED_FD does not close it. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
