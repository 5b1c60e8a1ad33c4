/* Correcting the regions from the kernel's own list of mappings.
 *
 * Some changes come with no record: a stack grows down, a driver maps memory in an ioctl, another
 * process shares the address space, or the ring was full. The list is read while the process runs,
 * so it may differ from the regions merely because a record is on its way. A check therefore has
 * three steps, and between them each record that arrives takes its range out of doubt:
 *
 *   doubts_begin()    all of the address space is in doubt. Then the list is read.
 *   doubts_narrow()   only where the list differs. Then the records on their way are waited for.
 *   doubts_resolve()  the list is right wherever there is still doubt. */
#pragma once

#include "user/profile/regions.h"

/* The kernel's mappings, in address order. */
struct listing {
	struct listed_mapping {
		uint64_t start, end;
		enum memory_kind kind;
		bool is_exempt; /* from the check, as the kernel's pages for the probes are */
		char *path;	/* or NULL */
	} * mappings;
	size_t count;
};

void listing_deinit(struct listing *listing);

void doubts_begin(struct regions *regions);

/* Returns whether any doubt is left. */
bool doubts_narrow(struct regions *regions, const struct listing *listing);

/* What a stack has grown by goes to whoever mapped it. Anything else that is new gets a row without
 * frames. */
void doubts_resolve(struct regions *regions, const struct listing *listing, uint64_t time);

/* Ends a check with nothing changed. */
void doubts_drop(struct regions *regions);
