/* The padding in and around a function, which never runs and so can hold a trampoline, and the
 * addresses that the function's branches lead to.
 *
 * Both are found by decoding the file's code. Bytes count as padding only if they are filler,
 * end at an aligned address, and follow an instruction that execution cannot fall through.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include "user/probes/sites.h"

/* What is known of the code of one function. */
struct surroundings {
	uint64_t *landings; /* where its branches lead */
	size_t landing_count;
	struct span *paddings;
	size_t padding_count;
	bool is_decoded; /* the whole function was decoded, so no landing is missing */
};

void surroundings_read(struct surroundings *around, const struct code_reader *code,
		       struct span function);
void surroundings_deinit(struct surroundings *around);

/* Whether some branch of the function leads into SPAN. */
bool surroundings_land_in(const struct surroundings *around, struct span span);
