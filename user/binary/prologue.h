/* Working out where a function's frame is by following its instructions from its entry. This
 * stands in for call frame information where a file has none, as with musl.
 *
 * It is how the compiler itself arrived at the frame, so where all paths agree, the result is as
 * good as a stated rule. But it must know where the function starts, and it does not get past a
 * jump through a table. */
#pragma once

#include "user/binary/code_bytes.h"

/* Distances in bytes to the CFA, which is the caller's stack pointer. Each is 0 if it is not
 * known. */
struct frame_layout {
	int32_t from_sp, from_fp;
	int32_t saved_fp; /* from the CFA to the caller's frame pointer; 0 if that is in fp */
	bool has_lost_fp; /* the caller's frame pointer was overwritten, and not seen to be saved */
};

#define LAYOUT_AT_ENTRY ((struct frame_layout){ .from_sp = CALL_PUSHES_BYTES })

/* The layout once STEP has run. */
struct frame_layout frame_layout_after(struct frame_layout layout, const struct instruction *step);

/* RULE_NONE if the frame has been lost track of. */
union rule frame_layout_rule(struct frame_layout layout);

enum prologue {
	PROLOGUE_FOUND,
	PROLOGUE_UNREACHED, /* a call of this function does not get there, nor do its tail calls */
	PROLOGUE_LOST,	    /* it does, but has left its frame for another stack, or the like */
	PROLOGUE_UNKNOWN,   /* some path could not be followed */
};

/* Finds the unwinding rule for a frame of the function at START whose pc is in the instruction at
 * ADDRESS. */
enum prologue prologue_find(const struct code_bytes *code, uint64_t start, uint64_t address,
			    union rule *rule);

/* Where the function at START calls the short function that holds ADDRESS: the last byte of the
 * call, or START itself if there are several. 0 if there is none. */
uint64_t prologue_find_call(const struct code_bytes *code, uint64_t start, uint64_t address);
