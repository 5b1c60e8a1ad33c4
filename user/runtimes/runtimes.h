/* The language runtimes in one image of a process: finding them, describing them, and publishing
 * the descriptions to BPF.
 *
 * A runtime is found by a symbol in one of the image's files. It can be described only once it has
 * started, so that is tried when a walk needs it, and again until it succeeds or the runtime turns
 * out not to be understood. After either, nothing changes. The process is only read. */
#pragma once

#include "user/remote/code_map.h"
#include "user/runtimes/table.h"

struct runtime_instance {
	const struct module *library;	    /* NULL unless the image has loaded the runtime */
	struct runtime_layout *description; /* NULL until it is ready, like the memory */
	struct target_memory *memory;
	uint64_t next_try;
};

/* Starts as its first two members, and zeros. The arrays are indexed by enum runtime_id. */
struct runtimes {
	struct code_map *code;
	union published_layout *published; /* BPF's copies; or NULL */
	size_t modules_searched;	   /* of those that the code map has seen */
	struct runtime_instance instances[RUNTIME_COUNT];
	const char *missing[RUNTIME_COUNT]; /* what one that is not understood lacks; else NULL */
};

void runtimes_deinit(struct runtimes *runtimes);

/* The file that holds the runtime; or NULL if the image has not loaded it. */
const struct module *runtimes_library(struct runtimes *runtimes, enum runtime_id id);

/* Describes and publishes the runtime, if that is still to be done. Returns whether it is ready. */
bool runtimes_prepare(struct runtimes *runtimes, enum runtime_id id);

/* For a process that has just been attached to, so that BPF is ready for its first event. */
void runtimes_prepare_early(struct runtimes *runtimes);

/* The sum of their epochs as they are now, to compare with a record's. From here on, what is read
 * of the process is no older than that. */
uint32_t runtimes_epoch(const struct runtimes *runtimes);
