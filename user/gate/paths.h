/* The code that a gate has for each function. Nearly every call takes only its quick path, which
 * counts the bytes or tests the filter; the others go on to inside/. */
#pragma once

#include "user/gate/assembler.h"
#include "user/gate/file.h"

struct path_writer {
	struct assembler out;
	Elf *elf;
	const struct placement *placement;
	uint64_t enter; /* of inside/ */
};

/* Code that can be called as the function was, whether or not that is patched. */
uint64_t path_write_original(struct path_writer *writer, const struct detour *detour);

/* Returns where the site is to jump to. STAND_IN is such an original, or 0. */
uint64_t path_write_quick(struct path_writer *writer, const struct detour *detour,
			  uint64_t original, uint64_t stand_in);
