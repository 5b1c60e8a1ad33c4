/* Which file the code at each address of a process comes from.
 *
 * The unwinder asks this for every frame. A map belongs to one image of a process. It is updated
 * by the records of mmap and munmap in their order, so it shows the moment of the record that is
 * being handled, and gaps are filled from /proc. Its ranges come out of a budget. One thread
 * uses it. */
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
	uint64_t next_reading;	  /* of /proc, which is not done again before this time */
	struct seen_module *seen; /* the modules that are in it, or lately were, in order */
	size_t seen_count;
	size_t changes;		  /* moves on whenever a module may have come or gone */
	struct module *generated; /* made when a frame first needs it */
	bool tried_generated;
	unsigned searches; /* vain ones, for the source of code that has no file */
};

struct code {
	struct module *module; /* NULL if there was no room for it */
	uint64_t address;      /* in the module */
	bool is_gate;	       /* ours, and so no part of any stack */
};

/* A map starts as its first five members, with a budget for the ranges. */
void code_map_deinit(struct code_map *map);

bool code_map_is_current(const struct code_map *map);

/* Fills the gaps from /proc. Some code arrives with no record: the program and the dynamic linker
 * at exec, and what mprotect makes executable. */
void code_map_read(struct code_map *map, uint64_t time);

/* The same, unless that would take over a twentieth of the time. */
bool code_map_try_reading(struct code_map *map);

void code_map_add(struct code_map *map, const struct mapping *mapping, uint64_t time);
void code_map_remove(struct code_map *map, uint64_t start, uint64_t length, uint64_t began);

/* For an mremap: gives the empty range at TO the modules that are at FROM. Without this, a file
 * whose code has moved would seem to have been unloaded, and would lose its probes. */
void code_map_copy(struct code_map *map, uint64_t from, uint64_t length, uint64_t to,
		   uint64_t time);

/* Leaves only the modules that are mapped among those seen. */
void code_map_forget_unmapped(struct code_map *map);

/* How far a module is from its ELF addresses. False if it is not mapped. */
bool code_map_bias(const struct code_map *map, const struct module *module, uint64_t *bias);

/* False if no code is known at ADDRESS. Code that has been moved or copied out of a module counts
 * as that module's. */
bool code_map_find(struct code_map *map, uint64_t address, struct code *code);
