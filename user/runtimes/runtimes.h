/* The language runtimes in one image, which is one program in a process, from exec to exec: finding
 * them, describing them, and publishing the descriptions to BPF.
 *
 * A runtime is found by a symbol in one of the image's files. It can be described only once it has
 * started, so that is tried when a walk needs it, and again until it succeeds or the runtime turns
 * out not to be understood. Either outcome is final for the image. The process is only read. */
#pragma once

#include "user/remote/code_map.h"
#include "user/runtimes/table.h"

struct runtime_instance {
	const struct module *library;	    /* NULL unless the image has loaded the runtime */
	struct runtime_layout *description; /* this and `memory` are NULL until it is ready */
	struct target_memory *memory;
	uint64_t next_try; /* the earliest time, by now(), to try to describe it again */
};

/* Set the first two members, and leave the rest zero. The arrays are indexed by enum runtime_id. */
struct runtimes {
	struct code_map *code;
	union published_layout *published; /* BPF's copies; or NULL */
	size_t modules_searched; /* how many of the code map's modules have been searched */
	struct runtime_instance instances[RUNTIME_COUNT];
	/* For a runtime that is not understood, what could not be found in it; else NULL. */
	const char *missing[RUNTIME_COUNT];
};

void runtimes_deinit(struct runtimes *runtimes);

/* The file that holds the runtime; or NULL if the image has not loaded it. */
const struct module *runtimes_library(struct runtimes *runtimes, enum runtime_id id);

/* Describes and publishes the runtime, if that is still to be done. Returns whether it is ready. */
bool runtimes_prepare(struct runtimes *runtimes, enum runtime_id id);

/* Prepares the runtimes of a process that has just been attached to, so that BPF is ready for its
 * first event. */
void runtimes_prepare_early(struct runtimes *runtimes);

/* Returns the sum of the runtimes' epochs, to compare with the sum in a record. An epoch is a count
 * that a runtime raises before it reuses the memory that describes a function. This also drops
 * cached memory, so later reads of the process are no older than the sum. */
uint32_t runtimes_epoch(const struct runtimes *runtimes);
