/* All that is known of the allocator in one file: its entries, the sites at which they are probed,
 * and which of the file's code belongs to it.
 *
 * detect.h fills this in once for each file, and it does not change after that. Addresses are the
 * ELF file's own. An entry is a function such as malloc (entry.h), and a site is an instruction
 * that gets a uprobe (probes/sites.h). */
#pragma once

#include "user/allocators/unknown_entries.h"
#include "user/probes/sites.h"

/* An entry as one file has it. Aliases are listed once. A releasing entry that only jumps to
 * another one is not listed. */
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
	struct sites tuned;   /* the usual sites, chosen for the fewest traps */
	/* The sites to use when stacks are walked by frame pointers, or the process has a shadow
	 * stack. Every entry has a site, as such a walk needs to be told that it is in an
	 * allocator. No site is on a call, which the kernel would run without regard to a shadow
	 * stack. */
	struct sites plain;
	struct spans code;	   /* the allocator's, as far as that can be told */
	struct spans entry_code;   /* the probed functions that allocate */
	struct spans shared_calls; /* calls in other code that those functions end by jumping to */
	struct tail_call *tail_calls;
	size_t tail_call_count;
	struct allocator_function *functions;
	size_t function_count;
	struct entry *rust_entries;	/* as this file has them, for `functions` to point to */
	struct unknown_entries unknown; /* the entries that the table does not list */
	struct sites
		untraced; /* on those and on ENTRY_UNTRACEABLE ones, to tell if they are called */
	bool is_inlined;  /* the allocator is inlined, so some or all of its blocks pass no probe */
	bool is_whole_file; /* the file is taken to be the allocator's own library */
	/* False for an allocator that exports malloc but has none of the markers in table.h. */
	bool is_in_table;
	bool is_glibc;
};

void allocator_probes_deinit(struct allocator_probes *probes);

/* Whether a stack frame at ADDRESS is in the allocator's own code. RUN is the number of consecutive
 * frames in this file, of which this frame is the last. */
bool allocator_holds(const struct allocator_probes *probes, uint64_t address, size_t run);
