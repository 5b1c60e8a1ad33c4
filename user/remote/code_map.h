/* Which file the code at each address of a process comes from.
 *
 * The unwinder asks this for every frame. A map belongs to one image of a process. It is updated
 * by the records of mmap and munmap in their order, so it shows the moment of the record that is
 * being handled, and gaps are filled from /proc. Its ranges come out of a budget. One thread
 * uses it.
 *
 * An image is one program in a process, from one exec to the next. A module is a file that holds a
 * target's code. Times are in monotonic nanoseconds. */
#pragma once

#include "user/base/ranges.h"
#include "user/binary/module.h"
#include "user/process/maps.h"

struct seen_module {
	struct module *module;
	uint64_t time; /* when it was last mapped */
};

struct code_map {
	struct ranges ranges; /* the object of each is its module; NULL for generated code */
	struct modules *modules;
	const struct process *process;
	/* BPF's count of execs, and this image's. Once they differ, /proc shows another image. */
	const volatile uint32_t *latest_image;
	uint32_t image;
	uint64_t next_reading; /* /proc is not read again before this time */
	/* The modules that are in the map, or lately were, in order. */
	struct seen_module *seen;
	size_t seen_count;
	size_t changes; /* increases whenever a module may have come or gone */
	/* Stands for all generated code. It is made when a frame first needs it. */
	struct module *generated;
	bool tried_generated;
	/* How many searches for the file that some nameless code was copied from have failed. */
	unsigned searches;
};

struct code {
	struct module *module; /* NULL if there was no room for it */
	uint64_t address;      /* in the module */
	/* The code is what --fast has mapped into the target, and so is left out of stacks. */
	bool is_gate;
};

/* There is no init function: the caller sets the members up to `image`, gives `ranges` a budget,
 * and leaves the rest zero. */
void code_map_deinit(struct code_map *map);

/* Whether the process still runs the image that this map belongs to. */
bool code_map_is_current(const struct code_map *map);

/* Fills the gaps from /proc. Some code arrives with no record: the program and the dynamic linker
 * at exec, and what mprotect makes executable. */
void code_map_read(struct code_map *map, uint64_t time);

/* Does what code_map_read() does, unless reading /proc would then take over a twentieth of the
 * time. */
bool code_map_try_reading(struct code_map *map);

void code_map_add(struct code_map *map, const struct mapping *mapping, uint64_t time);
/* For an munmap that began at the time BEGAN. Code that was mapped later stays in the map. */
void code_map_remove(struct code_map *map, uint64_t start, uint64_t length, uint64_t began);

/* For an mremap: gives the empty range at TO the modules that are at FROM. Without this, a file
 * whose code has moved would seem to have been unloaded, and would lose its probes. */
void code_map_copy(struct code_map *map, uint64_t from, uint64_t length, uint64_t to,
		   uint64_t time);

/* Removes from `seen` the modules that are not mapped any longer. */
void code_map_forget_unmapped(struct code_map *map);

/* Sets *BIAS to what is added to the module's ELF addresses in the process. Returns false if the
 * module is not mapped. */
bool code_map_bias(const struct code_map *map, const struct module *module, uint64_t *bias);

/* False if no code is known at ADDRESS. Code that has been moved or copied out of a module counts
 * as that module's. */
bool code_map_find(struct code_map *map, uint64_t address, struct code *code);
