/* The profile: all that is known of the traced processes, summed as the events arrive.
 *
 * It is a list of images, each of which is one process from one exec to the next (image.h), with
 * one table of stacks and one total budget that they all share. No event is kept, so its size
 * follows what is live and not the length of the run. One thread owns the profile, and the others
 * get copies of its figures, called snapshots (snapshot.h). */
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
	struct losses losses; /* the losses that belong to none of the remaining images */
};

struct profile *profile_create(const struct profile_options *options);
void profile_destroy(struct profile *profile);

/* Discards every image. PROFILE may be NULL. */
void profile_empty(struct profile *profile);

struct image *profile_begin_image(struct profile *profile, int pid, unsigned number, uint64_t time);

/* Marks IMAGE as ended. If too many images have ended, the smallest is dropped, so IMAGE itself may
 * be freed by this call. */
void profile_end_image(struct image *image, struct ending ending, uint64_t time);

/* Drops an image that is not worth a report. */
void profile_discard_image(struct image *image);

/* Drops the images that ended before TIME. */
void profile_forget(struct profile *profile, uint64_t time);

/* Empties the heap view so that it can be traced afresh. The timeline restarts too, because its old
 * steps would be too long to show the new figures. */
void image_restart_heap(struct image *image, uint64_t time);

/* Measures allocbpf's memory, and shrinks tables if the total budget is used up. */
void profile_review_budget(struct profile *profile);

/* Lends memory from the total budget for writing a report of the current snapshot. WANTED is the
 * total in bytes that the report would like, and the result is how many it may use. The tables go
 * on growing, so half of the free budget is kept for them. */
size_t profile_lend(struct profile *profile, size_t wanted);

/* Like profile_lend(), for use once tracing has stopped. It lends all of the free budget, and if
 * that is less than WANTED, frees the tables of live blocks to make more. */
size_t profile_lend_all(struct profile *profile, size_t wanted);
