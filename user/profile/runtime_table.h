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
	const char *symbol;  /* a symbol that only the runtime's own file defines */
	const char *library; /* how the name of that file usually begins */
	/* The native function in that file that runs its bytecode. NULL if all of its frames are in
	 * code that it generates. */
	const char *interpreter;

	const char *name; /* as in "the NAME's own threads" */
	/* The JSON value for the owner of the runtime's own threads; NULL if it has no such
	 * threads. */
	const char *owner_key;
	const char *language; /* as in "no LANGUAGE frames" */
	/* The JSON value for the kind of the runtime's frames, which the text report shows in
	 * brackets. */
	const char *frame_key;
	const char *folded_mark; /* the suffix of a frame's name in the folded-stacks format */
	const char *known_versions, *tested_versions;
	/* The texts that explain why a stack is incomplete, if its walk ended with
	 * WALK_UNKNOWN_RUNTIME or WALK_PARKED. */
	const char *unknown_reason, *parked_reason;

	/* The following lists hold prefixes of names. Reports use them to play down frames that are
	 * not the user's own code. */
	const char *own_files[RUNTIME_LIST_SIZE]; /* files of the runtime's native code */
	/* The runtime's internal functions that are written in its own language. */
	const char *own_functions[RUNTIME_LIST_SIZE];
	const char *library_functions[RUNTIME_LIST_SIZE]; /* functions of the standard library */
	/* Native functions that get memory for their caller alone, and not for a pool. */
	const char *unpooled_functions[RUNTIME_LIST_SIZE];
	/* Set if the first two parts of a function's name, such as "org.sqlite.", say who wrote
	 * it. */
	bool names_have_vendors;
};

extern const struct runtime_kind runtime_kinds[RUNTIME_COUNT];

/* The heaps that runtimes manage themselves, also those of runtimes whose frames are not walked.
 * Each has a `runtime_mark`, and the list ends with one that has no name. */
extern const struct pool_kind runtime_heaps[];
