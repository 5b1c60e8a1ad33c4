/* Working out whose memory an anonymous mapping is: a language runtime's, an allocator's that has
 * no probes, or the program's own.
 *
 * When a process grows and its heap view does not, the report must say why
 * (profile/unprobed_growth.h). The answer comes from the files whose code made the mapping, each of
 * which is recognised by the strings in it (allocators/fingerprint.h). This runs while a snapshot
 * is being made, and never on the ingest thread. */
#pragma once

#include "user/allocators/fingerprint.h"
#include "user/binary/module.h"
#include "user/profile/unprobed_growth.h"

#define KEPT_FINGERPRINTS 512

/* A cache of the fingerprints that have been read, indexed by the identity of their modules. */
struct fingerprints {
	struct {
		uint64_t identity;
		struct fingerprint print;
	} slots[KEPT_FINGERPRINTS];
};

/* The files of one image, which is one program in a process, from exec to exec. The caller sets the
 * first five members, and leaves the rest as zeros. */
struct sources {
	const struct image_snapshot *image;
	const struct modules *modules;
	struct fingerprints *fingerprints;
	struct module *const
		*mapped; /* for a process that still runs; others are found in its rows */
	size_t mapped_count;
	/* Whether the three members below have been filled in, which is done when they are first
	 * needed. */
	bool is_searched;
	/* What the image as a whole has, if anything: a language runtime, an allocator that cannot
	 * be probed, and an allocator that can. */
	struct memory_source runtime, hidden, probed;
};

/* Returns whose memory the mappings that were made by the stack TRACE are. This is a source_finder,
 * whose context is a struct sources. */
struct memory_source sources_find(void *sources, const struct trace *trace);

/* If a runtime or an allocator without probes made the anonymous mappings of the stack TRACE,
 * returns the kind of heap that those mappings enlarge. Otherwise returns NULL. */
const struct pool_kind *sources_find_pool(const struct sources *sources, const struct trace *trace);

/* Whether one of the image's files has an allocator that could have been probed. */
bool sources_have_allocator(const struct sources *sources);
