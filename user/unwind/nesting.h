/* Telling whether a block was asked for by an allocator, and not by the program.
 *
 * The entries of allocators, which are the functions that allocbpf probes, call one another:
 * realloc may call malloc, and a program's own malloc may get its blocks from the C library's. Only
 * the outermost of such calls is the program's, so a block whose stack passes through an entry does
 * not count. But an entry may also call back into the program, through a new_handler or a signal
 * handler, and what those allocate does count. */
#pragma once

#include "user/remote/code_map.h"

/* The most frames that may lie between an allocator's entry and a call or system call that it
 * makes. */
#define MAX_ALLOCATOR_DEPTH 24

enum nesting {
	NESTING_NONE, /* no frame is an entry's */
	NESTING_IN_ALLOCATOR,
	NESTING_CALLED_BACK,
};

/* FRAMES are those of the stack from the caller of the entry that yielded the block, and end before
 * any signal frame. */
enum nesting nesting_of(const struct code *frames, size_t depth);
