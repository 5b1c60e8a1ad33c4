/* The allocators that we know, and the functions that they are called through. */
#pragma once

#include "bpf/abi/sites.h"

#include <stdbool.h>
#include <stddef.h>

enum entry_flags {
	ENTRY_THROWS = 1 << 0,
	ENTRY_EXTRA = 1 << 1,	    /* beside a C library's malloc, it only calls that */
	ENTRY_OUTLYING = 1 << 2,    /* its code may lie far from the allocator's */
	ENTRY_UNTRACEABLE = 1 << 3, /* it releases blocks without naming them */
	ENTRY_PREFIXED = 1 << 4,    /* without a prefix, the name is the program's to use */
	ENTRY_OF_RUST = 1 << 5,	    /* it is a Rust program's own, and has no row in the table */
};

/* Arguments count from 1; 0 is none. */
struct entry {
	const char *name; /* less the prefix */
	enum entry_role role;
	unsigned char size, count, pointer;
	unsigned char flags;
};

static inline bool have_same_arguments(const struct entry *left, const struct entry *right)
{
	return left->role == right->role && left->size == right->size &&
	       left->count == right->count && left->pointer == right->pointer;
}

#define MAX_PREFIXES 3

struct allocator {
	const char *name;
	const char *markers[5];		    /* a file that defines one of these has it */
	const char *prefixes[MAX_PREFIXES]; /* besides none */
	bool is_c_library;		    /* so operators beside it only call its entries */
	bool is_glibc;		     /* whose failed assertions look as if they could return */
	bool is_scattered;	     /* other code may lie between its functions */
	const char *weak_markers[3]; /* markers, unless the file has a strong malloc */
	const char *hook_markers[3]; /* with one, its entries may call the program back */
};

extern const struct entry entries[];
extern const size_t entry_count;

/* Of those that a file has, the first is taken to own the names without a prefix. */
extern const struct allocator allocators[];
extern const size_t allocator_count;

/* What follows one of the allocator's prefixes in SYMBOL; or NULL. */
const char *allocator_skip_prefix(const struct allocator *allocator, const char *symbol);

/* NULL unless SYMBOL is PREFIX and then an entry's name. */
const struct entry *entry_with_prefix(const char *symbol, const char *prefix);

struct named_entry {
	const struct entry *entry;	   /* NULL if the symbol is no entry's */
	const struct allocator *allocator; /* whose prefix it has; or NULL */
};

struct named_entry entry_named(const char *symbol);
