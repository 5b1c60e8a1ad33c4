/* Linked into another target, this gives glibc the hook that HOOK names. Before glibc 2.34
 * only. With MALLOC_CHECK_, glibc has set one that calls no entry. */
#include "target.h"

#include <mcheck.h>

extern void *(*volatile malloc_hook)(size_t size, const void *caller) __asm__("__malloc_hook");
extern void *(*volatile realloc_hook)(void *block, size_t size,
				      const void *caller) __asm__("__realloc_hook");

SITE static void keep_books(void)
{
	free(use(malloc(8)));
}

/* As a leak checker's would, it allocates for itself too. */
static void *own_hook(size_t size, const void *caller)
{
	malloc_hook = NULL;

	void *block = use(malloc(size));

	keep_books();
	malloc_hook = own_hook;
	return block;
}

/* A tail call, and to another entry. */
static void *aligning_hook(size_t size, const void *caller)
{
	return aligned_alloc(64, size);
}

static void *resizing_hook(void *block, size_t size, const void *caller)
{
	realloc_hook = NULL;
	block = use(realloc(block, size));
	realloc_hook = resizing_hook;
	return block;
}

__attribute__((constructor)) static void set_hook(void)
{
	const char *name = getenv("HOOK") ?: "";

	/* glibc's first call of each entry clears the hooks. */
	free(use(realloc(use(malloc(1)), 2)));
	if (!strcmp(name, "mtrace"))
		mtrace();
	else if (!strcmp(name, "own"))
		malloc_hook = own_hook;
	else if (!strcmp(name, "aligning"))
		malloc_hook = aligning_hook;
	else if (!strcmp(name, "resizing"))
		realloc_hook = resizing_hook;
	require(malloc_hook || realloc_hook);
}
