/* All that is known of the traced processes, folded as it arrives.
 *
 * An image is a process from one exec to the next. Each has a heap view and a pages view. All
 * images share one budget; ended ones keep their figures and give up their tables. One thread
 * owns the profile, and others get snapshots. */
#pragma once

#include "bpf/abi/state.h"
#include "user/profile/regions.h"

enum end_reason { END_NOT_YET, END_EXIT, END_SIGNAL, END_OOM, END_EXEC, END_UNKNOWN };

struct ending {
	enum end_reason reason;
	int code; /* the exit status, or the signal */
};

#define ALLOCATOR_NAMES_SIZE 96

/* What a report says of an image, besides its figures. Times are on the records' clock. */
struct image_facts {
	uint32_t serial; /* unique in a run */
	int pid;
	unsigned number; /* of execs before it */
	char name[THREAD_NAME_SIZE];
	char allocators[ALLOCATOR_NAMES_SIZE]; /* the probed ones; empty if none */
	uint64_t began, ended;
	uint64_t traced_from[VIEW_COUNT]; /* 0 for a view that is not traced */
	uint64_t untraced;	  /* how long allocators were loaded before they had probes */
	const char *java_problem; /* why its JVM's frames cannot be read; or NULL */
	struct ending ending;
	uint64_t rss_bytes;
	uint64_t expenses[EXPENSE_COUNT];
	uint64_t probe_time; /* the CPU time that those are estimated to have taken */
};

struct image {
	struct image_facts facts;
	struct profile *profile;
	struct view views[VIEW_COUNT];
	struct live_blocks *blocks; /* NULL until the first, and after the end */
	struct regions regions;
	struct image *next; /* an earlier one */
};

struct profile_options {
	size_t block_bytes, stack_bytes, region_bytes;
	size_t max_ended_images;
	uint64_t min_age; /* younger heap blocks are not reported as live */
	bool list_blocks; /* snapshots list them, so an image keeps them past its end */
	uint64_t seed;
	void (*withdraw_handles)(void *context);
	void *context;
};

struct profile {
	struct profile_options options;
	struct budget block_budget, region_budget;
	struct stacks stacks;
	struct image *images; /* the latest first */
	size_t ended_count;
	uint32_t next_serial;
	struct losses losses; /* those that belong to no image that is left */
};

struct profile *profile_create(const struct profile_options *options);
void profile_destroy(struct profile *profile);

struct image *profile_begin_image(struct profile *profile, int pid, unsigned number, uint64_t time);

/* The image may be gone afterwards: if too many have ended, the smallest is dropped. */
void profile_end_image(struct image *image, struct ending ending, uint64_t time);

/* Drops an image that is not worth a report. */
void profile_discard_image(struct image *image);

struct allocation {
	uint64_t address, size;
	uint64_t time;
	uint32_t stack;
	uint32_t weight;
};

void image_allocate(struct image *image, const struct allocation *allocation);
void image_release(struct image *image, uint64_t address);

/* While a thread is in realloc its block stays live, but the address is free for others. */
void image_begin_release(struct image *image, uint32_t thread, uint64_t address);
void image_finish_release(struct image *image, uint32_t thread);
void image_cancel_release(struct image *image, uint32_t thread, uint64_t address);

/* Whether the block's address is a real one, and not that of a release in progress. */
bool block_is_in_place(const struct block *block);

bool block_is_younger(const struct block *block, uint64_t age, uint64_t time);
