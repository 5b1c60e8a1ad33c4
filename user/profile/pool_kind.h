/* What is known of one kind of memory pool: how to recognise it, and what to tell the user.
 * pool_kinds.h says what a pool is, and finds these. */
#pragma once

#define MAX_POOL_FUNCTIONS 8

struct pool_kind {
	const char *name; /* as in "extended Go's heap". Saved profiles have it, so it stays. */
	const char *next_step; /* a sentence without its capital and its full stop */
	/* For a language's own heap: a string that only the file of its runtime has. */
	const char *runtime_mark;
	/* How the functions begin that extend it. */
	const char *functions[MAX_POOL_FUNCTIONS];
};
