/* All that is known of the allocator in one file: its entries, the sites at which they are
 * probed, and which of the file's code belongs to it.
 *
 * detect.h fills this in once for each file, and it does not change after that. Addresses are
 * the ELF file's own. */
#pragma once

#include "user/allocators/unknown_entries.h"
#include "user/probes/sites.h"

/* An entry as one file has it. Aliases are listed once, and a release that only jumps to another
 * not at all. */
struct allocator_function {
	const struct entry *entry;
	struct span span;
	bool has_hooks; /* it may call the program, which may call another entry */
};

/* A tail call from an entry to code that only the running process can name. */
struct tail_call {
	char *name;	       /* of the function, if it is another file's; or NULL */
	uint64_t variable;     /* or else where a pointer to it is kept; 0 if that is not known */
	unsigned loads;	       /* how many loads lead from `variable` to the function */
	enum entry_role role;  /* of the entry */
	struct span forwarder; /* the entry, if this is all that it does; else empty */
};

struct allocator_probes {
	char *name;	      /* NULL if the file has no allocator */
	const char *unprobed; /* an entry whose exits could not be found; or NULL */
	struct sites tuned;   /* the fewest traps */
	/* With a site at every entry, as a walk by frame pointers needs to be told that it is in an
	 * allocator; and with none on a call, which would be run without regard to a shadow stack.
	 */
	struct sites plain;
	struct spans code;	   /* the allocator's, as far as that can be told */
	struct spans entry_code;   /* the probed functions that allocate */
	struct spans shared_calls; /* the calls in other code that those end by jumping to */
	struct tail_call *tail_calls;
	size_t tail_call_count;
	struct allocator_function *functions;
	size_t function_count;
	struct entry *rust_entries; /* as this file has them, for `functions` to point to */
	struct unknown_entries unknown;
	struct sites
		untraced; /* on those and on ENTRY_UNTRACEABLE ones, to tell if they are called */
	bool is_inlined;  /* so that some of its blocks, or all, pass no probe */
	bool is_whole_file;
	bool is_in_table;
	bool is_glibc;
};

void allocator_probes_deinit(struct allocator_probes *probes);

/* Whether a frame at ADDRESS, the last of RUN in a row in this file, is the allocator's. */
bool allocator_holds(const struct allocator_probes *probes, uint64_t address, size_t run);
