/* Where a function's frame is, worked out by following its instructions from its entry. This
 * stands in for call frame information where a file has none, as musl has not. */
#pragma once

#include "bpf/abi/rules.h"
#include "user/arch/instruction.h"

/* Distances to the CFA, which is the caller's stack pointer. Each is 0 if it is not known. */
struct frame_layout {
	int32_t from_sp, from_fp;
	int32_t saved_fp; /* from the CFA to the caller's frame pointer; 0 if that is in fp */
	bool has_lost_fp; /* the caller's was overwritten, and not seen to be saved */
};

#define LAYOUT_AT_ENTRY ((struct frame_layout){ .from_sp = sizeof(uint64_t) })

/* The rule of a frame that holds nothing but its return address. */
#define RULE_AT_ENTRY ((union rule){ { sizeof(uint64_t), 0, RULE_FROM_SP } })

struct frame_layout frame_layout_after(struct frame_layout layout, const struct instruction *step);

/* RULE_NONE if the frame has been lost track of. */
union rule frame_layout_rule(struct frame_layout layout);
