/* The profile: all that is known of the traced processes, summed as the events arrive.
 *
 * It is a list of images (image.h), with one table of stacks and one total budget that they all
 * share. No event is kept, so its size follows what is live and not the length of the run. One
 * thread owns the profile, and the others get copies of its figures, called snapshots (snapshot.h).
 */
#pragma once

#include "user/profile/heap.h"

struct profile {
	struct profile_options options;
	struct total_budget total;
	struct budget image_budget;
	struct stacks stacks;
	struct image *images; /* the latest first */
	size_t ended_count;
	uint64_t next_serial;
	struct losses losses; /* those that belong to no image that is left */
};

struct profile *profile_create(const struct profile_options *options);
void profile_destroy(struct profile *profile);

/* Discards every image. Takes NULL. */
void profile_empty(struct profile *profile);

struct image *profile_begin_image(struct profile *profile, int pid, unsigned number, uint64_t time);

/* The image may be gone afterwards: if too many have ended, the smallest is dropped. */
void profile_end_image(struct image *image, struct ending ending, uint64_t time);

/* Drops an image that is not worth a report. */
void profile_discard_image(struct image *image);

/* Drops those that ended before TIME. */
void profile_forget(struct profile *profile, uint64_t time);

/* Empties the heap view. The timeline starts anew, or its steps would be too long to show it. */
void image_restart_heap(struct image *image, uint64_t time);

/* Measures allocbpf's memory, and shrinks tables if the total budget is used up. */
void profile_review_budget(struct profile *profile);

/* Lends the report of the present snapshot up to WANTED bytes in all, and returns how many it may
 * use. The tables go on growing, so half of what is left stays theirs. */
size_t profile_lend(struct profile *profile, size_t wanted);

/* The same once tracing has stopped: lends all that is left, and if that is less than WANTED, gives
 * up the blocks for more. */
size_t profile_lend_all(struct profile *profile, size_t wanted);
