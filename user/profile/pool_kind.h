/* What is known of one kind of memory pool: how to recognise it, and what to tell the user.
 *
 * A pool takes memory in large pieces and hands it out in small ones, as an allocator or a
 * garbage-collected heap does. pool_kinds.h has the list of kinds. */
#pragma once

#define MAX_POOL_FUNCTIONS 8

struct pool_kind {
	/* As in "extended Go's heap". Saved profiles hold this text, so it must never change. */
	const char *name;
	const char *next_step; /* a sentence without its capital and its full stop */
	/* For a language's own heap: a string that only the file of its runtime has. */
	const char *runtime_mark;
	/* Prefixes of the names of the functions in which such a pool takes more memory. */
	const char *functions[MAX_POOL_FUNCTIONS];
};
