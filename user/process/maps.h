/* The mappings of a process's address space, as /proc/PID/maps lists them, and the files behind
 * them.
 *
 * The process keeps running while the list is read, so the list is not a picture of one moment.
 * The paths are the target's to choose. A mapped file is therefore opened through the mapping,
 * and by its path only if the inode is the same. */
#pragma once

#include "user/process/process.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t inode; /* 0 without a file */
	dev_t device;
	bool accessible, writable, executable, shared;
	const char *path; /* may be empty, or a name such as [heap] */
};

/* An ELF file, and where a process has loaded it. */
struct mapped_module {
	struct module *module;
	uint64_t bias; /* what is added to its ELF addresses */
};

/* False if LINE is not a mapping. The path points into LINE, less any " (deleted)". */
bool mapping_parse(char *line, struct mapping *mapping);

/* Whether PATH names plain memory, with no file on a disk behind it. */
bool is_shared_memory(const char *path);

/* Reads a process's mappings one at a time, in address order. */
struct maps_reader {
	FILE *file; /* NULL if the process has gone, and then there are no mappings */
	char *line;
	size_t room;
	struct mapping mapping;
	bool is_done; /* for for_each_mapping() */
};

#define SCOPED_MAPS __attribute__((cleanup(maps_close)))

struct maps_reader maps_open(const struct process *process);
void maps_close(struct maps_reader *reader);

/* NULL after the last. The mapping and its path hold until the next call. */
const struct mapping *maps_next(struct maps_reader *reader);

/* A loop over the mappings of a process. Its body may use break or return. */
#define for_each_mapping(each, process)                                         \
	for (SCOPED_MAPS struct maps_reader each##_reader = maps_open(process); \
	     !each##_reader.is_done; each##_reader.is_done = true)              \
		for (const struct mapping *(each); ((each) = maps_next(&each##_reader));)

/* The inode of the file whose code is at ADDRESS, as /proc lists it; or 0. */
uint64_t maps_code_inode(const struct process *process, uint64_t address);

/* Opens the very file that is mapped, even if it is deleted or in a container; or -1. */
int mapping_open(const struct process *process, const struct mapping *mapping);
