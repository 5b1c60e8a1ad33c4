/* The messages between allocbpf and its guard.
 *
 * allocbpf sends orders over one socket, and the guard answers the first two kinds of order
 * there, with a notice. Notices that nobody has asked for go over a second socket. The guard is
 * a fork of allocbpf, so the structs are sent as they are.
 *
 * guard.h says what the guard is for. A gate is the code that --fast maps into a target to sample
 * its allocations (see user/gate/gates.h). */
#pragma once

#include "user/guard/signatures.h"
#include "user/probes/sites.h"
#include "user/process/maps.h"

struct guarded_process {
	uint32_t tree; /* a number that the caller gives to no other target */
	pid_t pid;     /* 0 for the probes that apply to all processes */
	bool is_gated;
	bool children_need_probes; /* its children keep the probes, as under --all */
};

struct guarded_file {
	uint64_t inode, size;
	uint64_t address;    /* where offset 0 would be, going by the mapping of its code */
	struct span changed; /* from the first change to the end of the last, as offsets */
	bool has_jumps;	     /* the changes are jumps to a gate, and not breakpoints */
};

/* Whether the two describe the same changes to the same file. A file has only one gate, but may get
 * separate breakpoints for each of several allocators. */
static inline bool guarded_files_are_one(const struct guarded_file *left,
					 const struct guarded_file *right)
{
	return left->inode == right->inode && left->has_jumps == right->has_jumps &&
	       (left->has_jumps || (left->changed.start == right->changed.start &&
				    left->changed.end == right->changed.end));
}

/* Whether MAPPING is a mapping of FILE. Two file systems may give out the same inode number, and
 * the device that /proc lists is not always the file's. So this compares the size too. */
bool guarded_file_is_in(const struct guarded_file *file, const struct process *process,
			const struct mapping *mapping);

enum notice_kind {
	NOTICE_FINE,
	NOTICE_FAILURE,
	NOTICE_COPIED,	  /* the target has a copy of the file's code, which now has no probes */
	NOTICE_DISCARDED, /* the target is dropping pages of the probed code */
	NOTICE_STAYING,	  /* the last pass is over, but the guard waits for a debugger to leave */
	/* The target is making the probed code writable, or moving it, so the uprobes must come
	 * off: see guard_unprobed(). */
	NOTICE_UNPROBED,
};

struct notice {
	enum notice_kind kind;
	uint32_t tree;
	pid_t pid;
	uint64_t inode;
	char cause[256], remedy[256]; /* of a failure */
};

enum order_kind {
	ORDER_WATCH,	/* the signatures follow */
	ORDER_CATCH_UP, /* answer once all the present holds have been answered */
	ORDER_UNPROBED, /* the uprobes on the file are off */
	ORDER_RETIRE,	/* all of the target's probes are off */
	ORDER_FINISH,	/* the probes of all targets are off */
};

struct order {
	enum order_kind kind;
	struct guarded_process process;
	struct guarded_file file;
	size_t signature_count;
};

/* Never waits: a notice for which the socket has no room is dropped. */
void notice_send(int socket, const struct notice *notice);

/* Returns a NOTICE_FAILURE that describes ERROR, or NOTICE_FINE if ERROR is NULL. Frees ERROR. */
struct notice notice_of_error(struct error *error);
