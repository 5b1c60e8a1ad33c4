/* Finding the allocators in a file, and where they are to be probed. */
#pragma once

#include "user/binary/allocator_table.h"
#include "user/binary/cores.h"

/* -O and -S. Either may be NULL. */
struct allocator_choice {
	const char *object; /* a path, or a library's name */
	const char *prefix;
};

/* An entry as one file has it. Aliases are listed once, and a release that only jumps to another
 * not at all. */
struct allocator_function {
	const struct entry *entry;
	struct span span;
	bool may_throw;
	bool is_direct;	   /* it calls no other entry */
	bool has_hooks;	   /* but it may call the program, which may */
	uint64_t stand_in; /* if it may throw, the start of its stand-in; or 0 */
};

struct allocator_probes {
	char *name;	      /* NULL if the file has no allocator */
	const char *unprobed; /* an entry that had to be left out; or NULL */
	struct sites tuned;   /* the fewest traps */
	struct sites plain;   /* at entries and returns, wherever that is safe */
	struct spans code;    /* the allocator's, as far as that can be told */
	struct allocator_function *functions;
	size_t function_count;
	bool is_whole_file;
	bool is_in_table;
};

void allocator_probes_find(int fd, const char *path, const struct allocator_choice *choice,
			   struct allocator_probes *probes);
void allocator_probes_deinit(struct allocator_probes *probes);

/* Whether a frame at ADDRESS, the last of RUN in a row in this file, is the allocator's. */
bool allocator_holds(const struct allocator_probes *probes, uint64_t address, size_t run);
