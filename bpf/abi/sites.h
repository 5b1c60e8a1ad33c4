/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What BPF is to do at a probe site, an instruction in an allocator that has a uprobe.
 *
 * User space reads the allocator's code and describes each site in one word, a site_shape: what
 * kind of site it is, which registers hold the size and the block there, and how to get to the
 * caller. The kernel hands that word to the program as the probe's cookie, so one program serves
 * all sites. */
#pragma once

#include <linux/types.h>

/* A block is sampled as if it were this much larger. So empty ones are counted too, and no weight
 * is over a sixteenth of the mean. */
#define SAMPLE_PADDING 16
#define MAX_SAMPLE_BYTES (64 << 20)

/* A block of this many times the mean is all but sure to be sampled, so one that is not known is
 * older than the trace. */
#define SURE_AT_MEANS 8

/* Whether a realloc to SIZE is reported even if its block was not sampled. One that asks for more
 * than the address space can only fail. */
static inline int is_large_realloc(__u64 size, __u64 mean)
{
	return size >= SURE_AT_MEANS * mean && !(size >> 47);
}

enum entry_role {
	ENTRY_ALLOCATE,	     /* returns the block */
	ENTRY_ALLOCATE_INTO, /* stores the block through `pointer`, and returns 0 */
	ENTRY_REALLOCATE,    /* takes a block in `pointer`, and returns the new one */
	ENTRY_RELEASE,	     /* takes a block in `pointer` */
	ENTRY_RESIZE,	     /* resizes `pointer` in place, and returns its size */
	ENTRY_DUPLICATE,     /* returns a new string, whose length tells the size */
	ENTRY_REPLACE,	     /* reallocates, but releases the old block even if it fails */
};

enum site_kind {
	SITE_ENTRY,	/* a call has begun, and its arguments are in the registers named */
	SITE_RESULT,	/* `pointer` holds what will be returned; `size`, if given, the size */
	SITE_TAIL_CALL, /* a tail call to code that the file does not show */
	SITE_UNTRACED,	/* code that cannot be traced: reaching it makes the report lossy */
	SITE_GATE,	/* in the gate, which says what has happened */
	SITE_UNIT,	/* in the function of --per */
};

/* A site on a branch may count for only one of the two ways on. Its condition is then SITE_IF with
 * the four bits that the instruction set has for it, of which the lowest means "not". */
enum { SITE_ALWAYS = 0, SITE_NOT = 1, SITE_IF = 16 };

union site_shape {
	struct {
		__u8 role : 3;
		__u8 kind : 3;
		__u8 stepped : 1;     /* the kernel must single-step the probed instruction */
		__u8 cfa_from_fp : 1; /* with the offsets below, the rule of the probed frame */
		__u8 size;
		__u16 count : 5; /* multiplies the size */
		__u16 pointer : 5;
		__u16 condition : 5;
		__s16 cfa_offset;
		__s16 fp_offset;
	};
	__u64 cookie;
};

static inline int reallocates(unsigned role)
{
	return role == ENTRY_REALLOCATE || role == ENTRY_REPLACE;
}

/* Whether a call from ADDRESS may be the allocator's own. Both are low halves. */
static inline int is_near_entry(__u32 address, __u32 entry)
{
	const __u32 allocator_code_bytes = 1U << 20;

	return address - entry + allocator_code_bytes < 2 * allocator_code_bytes;
}
