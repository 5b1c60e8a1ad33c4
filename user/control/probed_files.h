/* The files in whose code a target has our probes, and what follows when that code is no longer
 * where the probes can be. This is shared by the files that implement guarding.h. */
#pragma once

#include "user/control/guard_client.h"
#include "user/guard/guard.h"

/* A probed site that stands for all those in its page, which can only be discarded as a whole. */
struct witness {
	uint64_t file_offset;
	uint8_t original;
};

/* A file in whose code a target has breakpoints or jumps, or would have. */
struct probed_file {
	struct guarded_file identity;
	char *path;
	uint64_t owner;	   /* the inode of the module whose links hold those probes */
	bool is_displaced; /* its probes are off, as they could not stay in its code */
	bool has_warned;
	struct witness *witnesses;
	size_t witness_count;
	struct signature_set *jumps; /* of a gate; or NULL */
};

struct guarding {
	struct guarded_process process;
	struct probed_file *files;
	size_t file_count;
	uint64_t generation; /* of the target's code, at the last review */
	bool needs_review;
};

/* How a process has the changed part of a file mapped. */
struct placing {
	const struct guarded_file *file;
	const struct process *process;
	bool is_mapped;	   /* any part of the file */
	uint64_t in_place; /* the bytes that are in mappings where the kernel places uprobes */
	uint64_t address;
};

struct placing placing_of(const struct attached *attached, const struct guarded_file *file);

/* Whether some of the changed code is writable, or no longer mapped from its file. */
bool placing_is_displaced(const struct placing *placing);

/* The module whose links hold the file's probes; or NULL. */
struct tried_module *probed_file_owner(const struct attached *attached,
				       const struct probed_file *file);

void probed_file_add_witness(struct probed_file *file, const struct signature *signature);
void probed_file_deinit(struct probed_file *file);

/* Makes the target's heap view lossy. */
void guarding_count_gap(struct tracer *tracer, const struct attached *attached);

/* These count a gap, and warn once that the target "has DEED the code" of the file. */
void probed_file_report(struct tracer *tracer, struct attached *attached, struct probed_file *file,
			const char *deed);
void probed_file_unprobe(struct tracer *tracer, struct attached *attached, struct probed_file *file,
			 const char *deed);
