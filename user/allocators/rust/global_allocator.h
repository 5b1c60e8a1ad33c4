/* The global allocator of a Rust program.
 *
 * Rust allocates through four functions, __rust_alloc and the three that go with it. Mostly they
 * pass each block on to malloc or to another allocator that we know, where it is seen anyway and
 * where no inlining can hide it. Only an allocator that keeps blocks of its own is probed here.
 *
 * The compiler may inline these functions into some callers and not others, so the probes go on the
 * functions that they leave their work to. If that work is itself inlined, a block could be seen to
 * be allocated and never to be released, and the allocator is not probed at all. */
#pragma once

#include "user/allocators/defined_entry.h"

#define MAX_RUST_ENTRIES 16

/* A function later in this list may be implemented by calling earlier ones. */
enum rust_function { RUST_DEALLOC, RUST_ALLOC, RUST_ALLOC_ZEROED, RUST_REALLOC, RUST_FUNCTIONS };

struct rust_symbols {
	struct span functions[RUST_FUNCTIONS];
	/* Older compilers add the four only when they link, too late for any inlining. */
	bool are_added_by_linking;
};

/* Call this for each symbol of the file. */
void rust_symbols_note(struct rust_symbols *symbols, const struct symbol *symbol);

/* Whether the symbols are those of a program or library with a global allocator. */
bool rust_symbols_are_found(const struct rust_symbols *symbols);

enum rust_allocator {
	RUST_PASSES_ON, /* there is nothing to probe */
	RUST_OWN,
	RUST_RESIZES_UNSEEN, /* as RUST_OWN, but resizing in place may be inlined */
	RUST_INLINED,	     /* there is nothing that may be probed */
};

/* DEFINED has the file's other entries. If any of Rust's functions are to be probed, they are
 * appended to DEFINED. Their entries point into FORMS, which says in which arguments this file's
 * functions take the size and the block. */
enum rust_allocator rust_allocator_find(const struct code_reader *code,
					const struct rust_symbols *symbols,
					struct defined_entries *defined,
					struct entry forms[MAX_RUST_ENTRIES]);
