/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What BPF is to do at a probe site, an instruction in an allocator that has a uprobe.
 *
 * User space reads the allocator's code and describes each site in one word, a site_shape: what
 * kind of site it is, which registers hold the size and the block there, and how to get to the
 * caller. The kernel hands that word to the program as the probe's cookie, so one program serves
 * all sites.
 *
 * An entry is a function through which a program calls an allocator. The mean is the average number
 * of bytes between two samples, under --sample. */
#pragma once

#include <linux/types.h>

/* A block is sampled as if it were this many bytes larger. So empty blocks are sampled too, and no
 * sample stands for more blocks than about a sixteenth of the mean. */
#define SAMPLE_PADDING 16
#define MAX_SAMPLE_BYTES (64 << 20)

/* A block of this many times the mean is almost certain to be sampled. So a block that large which
 * is not known is taken to have been allocated before tracing began. */
#define SURE_AT_MEANS 8

/* Whether a realloc to SIZE is reported even if its block was not sampled. One that asks for more
 * than the address space can only fail. */
static inline int is_large_realloc(__u64 size, __u64 mean)
{
	return size >= SURE_AT_MEANS * mean && !(size >> 47);
}

/* What an entry does. `pointer` is the argument that site_shape.pointer names. */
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
	/* In the code that --fast maps into a target, which reports events as gate.h says. */
	SITE_GATE,
	SITE_UNIT, /* in the function whose calls --per counts */
};

/* A site on a conditional branch may count for only one of the branch's two outcomes. Its condition
 * is then SITE_IF plus the processor's four-bit condition code, whose lowest bit means "not". */
enum { SITE_ALWAYS = 0, SITE_NOT = 1, SITE_IF = 16 };

union site_shape {
	struct {
		__u8 role : 3;	  /* an enum entry_role */
		__u8 kind : 3;	  /* an enum site_kind */
		__u8 stepped : 1; /* the kernel must single-step the probed instruction */
		/* With cfa_offset and fp_offset, this is the unwinding rule of the probed frame. */
		__u8 cfa_from_fp : 1;
		__u8 size;	   /* the register that holds the size */
		__u16 count : 5;   /* the register that multiplies the size, as in calloc */
		__u16 pointer : 5; /* the register that holds the pointer */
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
