/* The code that a gate has for each function. Nearly every call takes only its quick path, which
 * counts the bytes or tests the filter; the others go on to inside/. */
#pragma once

#include "user/gate/eh_frame.h"
#include "user/gate/file.h"

struct path_writer {
	struct assembler out;
	struct eh_frame frames;
	Elf *elf;
	const struct placement *placement;
	uint64_t enter; /* of inside/ */
};

/* Returns where the site is to jump to. */
uint64_t paths_write(struct path_writer *writer, const struct detour *detour);
