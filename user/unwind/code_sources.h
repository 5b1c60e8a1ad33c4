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
		unsigned users;
	} files[OPEN_FILES];
	size_t next_file, lookups;
};

void code_sources_close(struct code_sources *sources);

struct code_source {
	struct cfi *cfi;	/* NULL unless it is in a file that could be opened */
	struct code_bytes code; /* empty if it cannot be read */
	uint64_t address;	/* of the pc, as `code` and `cfi` have it */
	bool is_known;		/* there is code at the pc; if not, the rest is empty */
	bool is_generated, is_gate;
	struct open_code_file *file;
	void *copy;
};

#define SCOPED_SOURCE __attribute__((cleanup(code_source_release)))

/* Of generated code, up to REACH bytes after PC are copied, and enough before it to hold a call.
 * The source needs code_source_release(). */
struct code_source code_source_find(struct code_sources *sources, struct code_map *map, uint64_t pc,
				    size_t reach);
void code_source_release(struct code_source *source);
