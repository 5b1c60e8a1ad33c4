/* The allocators that we know, and the functions that they are called through. */
#pragma once

#include "bpf/abi/sites.h"

#include <stdbool.h>
#include <stddef.h>

enum entry_flags {
	ENTRY_THROWS = 1 << 0,
	ENTRY_OPERATOR = 1 << 2,    /* C++'s, which takes no prefix */
	ENTRY_OUTLYING = 1 << 3,    /* its code may lie far from the allocator's */
	ENTRY_UNTRACEABLE = 1 << 4, /* it releases blocks without naming them */
	ENTRY_DIRECT = 1 << 5,	    /* it calls no other, if its allocator is self-contained */
	ENTRY_PREFIXED = 1 << 6,    /* without a prefix, the name is the program's to use */
};

/* Arguments count from 1; 0 is none. */
struct entry {
	const char *name; /* less the prefix */
	enum entry_role role;
	unsigned char size, count, pointer;
	unsigned char flags;
};

/* An entry that takes the same arguments as one that throws, and yields a block of the same kind or
 * NULL. */
struct stand_in {
	const char *throwing, *name; /* with their prefixes */
	bool needs_own_file;	     /* elsewhere, the operator may be one of the program's own */
};

#define MAX_PREFIXES 3

struct allocator {
	const char *name;
	const char *markers[4];		    /* a file that defines one of these has it */
	const char *prefixes[MAX_PREFIXES]; /* besides none */
	bool self_contained;		    /* its malloc calls no other entry for the block */
	bool is_c_library;		    /* so operators beside it only call its entries */
	bool is_scattered;		    /* other code may lie between its functions */
	const char *weak_markers[3];	    /* markers, unless the file has a strong malloc */
	const char *hook_markers[3];	    /* with one, its entries may call the program back */
};

extern const struct entry entries[];
extern const size_t entry_count;

/* The better come first. */
extern const struct stand_in stand_ins[];
extern const size_t stand_in_count;

/* Of those that a file has, the first is taken to own the names without a prefix. */
extern const struct allocator allocators[];
extern const size_t allocator_count;
