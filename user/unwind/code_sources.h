/* Access to the machine code at an address of a process, and to its call frame information.
 *
 * Code that belongs to a file is read from the file, and generated code is copied from the process.
 * A few files are kept open, as opening one is slow. A file is never closed while a struct
 * code_source refers to it. */
#pragma once

#include "user/binary/cfi.h"
#include "user/remote/code_map.h"

#define OPEN_FILES 32

/* Starts as zeros. */
struct code_sources {
	struct open_code_file {
		const struct module *module;
		struct cfi *cfi;
		unsigned users; /* how many struct code_source refer to it */
	} files[OPEN_FILES];
	/* Counters that decide which file is closed next to make room, and when all the files are
	 * closed, to be opened afresh. */
	size_t next_file, lookups;
};

void code_sources_close(struct code_sources *sources);

struct code_source {
	struct cfi *cfi;	/* NULL unless it is in a file that could be opened */
	struct code_bytes code; /* empty if it cannot be read */
	uint64_t address;	/* of the pc, as `code` and `cfi` have it */
	bool is_known;		/* there is code at the pc; if not, the rest is empty */
	/* Whether the code was generated at run time, and whether it is a gate, the code that
	 * --fast puts into a target. */
	bool is_generated, is_gate;
	struct open_code_file *file;
	void *copy; /* the memory that holds a copy of generated code; or NULL */
};

#define SCOPED_SOURCE __attribute__((cleanup(code_source_release)))

/* Finds the code at PC. If it is generated code, this copies up to REACH bytes after PC, and enough
 * before PC to hold a call. The source needs code_source_release(). */
struct code_source code_source_find(struct code_sources *sources, struct code_map *map, uint64_t pc,
				    size_t reach);
void code_source_release(struct code_source *source);
