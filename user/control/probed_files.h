/* The files whose code we have changed in a target, and whether that code is still where it was.
 *
 * The kernel places uprobes only in a private, read-only mapping of the file. Code that the target
 * makes writable or moves elsewhere, as hooking libraries and huge-page loaders do, is called
 * displaced here. All of its allocator's probes are then taken off, since with only some of them
 * the report would show false leaks, and they are placed again if the code comes back. */
#pragma once

#include "user/control/targets.h"
#include "user/guard/guard.h"

/* The guard (guard/guard.h) knows each target and its forks, a process tree, by a number. This
 * number stands for the probes that all processes share. */
#define SHARED_TREE 0

/* Where a breakpoint should be, and the file's byte that it replaces. */
struct probed_site {
	uint64_t file_offset;
	uint8_t original;
};

/* A file in whose code a target has our breakpoints or jumps, or would have them if the code were
 * not displaced. */
struct probed_file {
	struct guarded_file identity;
	char *path;
	uint64_t owner;	   /* the inode of the module whose links hold those probes */
	bool is_displaced; /* its probes are off, as they could not stay in its code */
	bool has_warned;   /* the user has been warned about this file */
	struct probed_site *sites;
	size_t site_count;
	struct signature_set *jumps; /* the jumps to a gate that --fast has written; or NULL */
};

/* The probed files of one target. */
struct probed_files {
	struct guarded_process process;
	struct probed_file *files;
	size_t file_count;
	uint64_t generation; /* of the target's code, at the last review */
	bool needs_review;
};

/* How a process has the changed part of a file mapped. */
struct code_placement {
	bool is_mapped;	   /* some part of the file is mapped */
	bool is_displaced; /* some of the changed code is writable, or not mapped from the file */
	/* Where the file's offset 0 would be, worked out from the mapping of its code; or 0. */
	uint64_t address;
};

struct code_placement placement_of(const struct target *target, const struct guarded_file *file);

/* The module whose links hold the file's probes; or NULL. */
struct tried_module *probed_file_owner(const struct target *target, const struct probed_file *file);

void probed_file_deinit(struct probed_file *file);

/* Makes the heap view lossy, and warns once that the target "has ACTION the code" of the file. */
void probed_file_report(struct target *target, struct probed_file *file, const char *action);

/* Does what probed_file_report() does, and takes off the probes of the file's owner. */
void probed_file_unprobe(struct target *target, struct probed_file *file, const char *action);

/* Forgets the breakpoints that were noted for the allocator in OWNER. Call this before that
 * allocator is probed, as it may get other sites (probed instructions) than the last time. */
void probed_files_forget_sites(struct target *target, const struct module *owner);

/* Whether code that is to get breakpoints for OWNER is displaced. The breakpoints must then wait,
 * as the target may be in the middle of writing a hook. */
bool probed_files_have_displaced(const struct target *target, const struct module *owner);

/* Checks whether the probed code is still in place, if anything suggests that it may not be. The
 * caller sets MAY_HAVE_CHANGED if the target's mappings may have changed. */
void probed_files_review(struct target *target, bool may_have_changed);
