/* What is known of each language runtime, as plain data: the names by which it is recognised, and
 * the words that reports use for it.
 *
 * Reports and saved profiles need only this. The code that walks and names a runtime's frames is in
 * bpf/runtimes/ and user/runtimes/. Each list of texts ends with NULL. */
#pragma once

#include "bpf/runtimes/table.h"
#include "user/profile/pool_kind.h"

#include <stdbool.h>

#define RUNTIME_LIST_SIZE 8

struct runtime_kind {
	const char *symbol;  /* which only the file that holds the runtime defines */
	const char *library; /* how the name of that file usually begins */
	/* The native function in that file that runs its bytecode. NULL if all of its frames are in
	 * code that it generates. */
	const char *interpreter;

	const char *name;	 /* as in "the NAME's own threads" */
	const char *owner_key;	 /* in JSON, the owner of those; NULL if it has none */
	const char *language;	 /* as in "no LANGUAGE frames" */
	const char *frame_key;	 /* in JSON, the kind of its frames; text has it in brackets */
	const char *folded_mark; /* after a frame's name, in folded stacks */
	const char *known_versions, *tested_versions;
	/* Why a stack that ends with WALK_UNKNOWN_RUNTIME or WALK_PARKED is cut. */
	const char *unknown_reason, *parked_reason;

	/* These are the beginnings of names. Reports play down what is not the user's own code. */
	const char *own_files[RUNTIME_LIST_SIZE];	  /* its native code */
	const char *own_functions[RUNTIME_LIST_SIZE];	  /* its plumbing, in its language */
	const char *library_functions[RUNTIME_LIST_SIZE]; /* its standard library */
	/* Native functions that get memory for their caller alone, and not for a pool. */
	const char *unpooled_functions[RUNTIME_LIST_SIZE];
	/* The first two parts of a function's name, such as "org.sqlite.", say who wrote it. */
	bool names_have_vendors;
};

extern const struct runtime_kind runtime_kinds[RUNTIME_COUNT];

/* The heaps that runtimes manage themselves, also those of runtimes whose frames are not walked.
 * Each has a mark, and the list ends with one that has no name. */
extern const struct pool_kind runtime_heaps[];
