/* Explaining RSS: which regions and blocks the resident pages belong to, and what has changed.
 *
 * The caller feeds in the runs of resident pages in address order, so the time taken follows what
 * is resident and not what is reserved. */
#pragma once

#include "user/profile/snapshot.h"

/* Resident bytes by kind of memory. */
struct residency {
	uint64_t bytes[MEMORY_KIND_COUNT];
	uint64_t older_bytes[MEMORY_KIND_COUNT]; /* of those, in mappings older than the trace */
	uint64_t rss_bytes;
};

struct account_builder {
	struct image_snapshot *image;
	size_t next_region, next_sample;
	struct residency residency;
	double heap_bytes[MEMORY_KIND_COUNT];
};

void account_begin(struct account_builder *builder, struct image_snapshot *image);
void account_add_run(void *builder, uint64_t start, uint64_t end);

/* Fills in the image's account, from what was resident when tracing began. */
void account_finish(struct account_builder *builder, const struct residency *at_start);
