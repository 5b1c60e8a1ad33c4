/* An image: one process, from one exec to the next, with all that has been recorded of it.
 *
 * It has a view for each row of the table of views, and a timeline of how their sizes have moved.
 * The heap view's figures follow from its live blocks (heap.h), and the pages view's from its
 * regions (regions.h). An image that has ended keeps its figures and gives up those tables. Images
 * belong to the profile (profile.h), and only its thread may use them. */
#pragma once

#include "bpf/abi/state.h"
#include "user/base/budget.h"
#include "user/profile/account.h"
#include "user/profile/older_blocks.h"
#include "user/profile/runtime_table.h"

enum end_reason { END_NOT_YET, END_EXIT, END_SIGNAL, END_OOM, END_EXEC, END_UNKNOWN };

struct ending {
	enum end_reason reason;
	int code; /* the exit status, or the signal */
};

/* Whether it was killed for want of memory, or crashed. */
bool ending_is_violent(struct ending ending);

#define ALLOCATOR_NAMES_SIZE 96
#define SERVICE_NAME_SIZE 96

/* What a report says of an image, besides its figures. Times are on the records' clock. */
struct image_facts {
	uint64_t serial; /* unique in a run */
	int pid;
	unsigned number; /* of execs before it */
	char name[THREAD_NAME_SIZE];
	char allocators[ALLOCATOR_NAMES_SIZE]; /* the probed ones; empty if none */
	char service[SERVICE_NAME_SIZE];       /* its container or unit, if that is known */
	uint64_t program;		       /* a frame in its main file; or 0 */
	bool from_start;		       /* it has been followed since its exec */
	bool sees_every_block; /* so one that is unknown when it goes is older than the trace */
	bool gated;	       /* by --fast */
	uint64_t sample_bytes; /* the mean distance between samples; or 0 */
	uint64_t began, ended;
	uint64_t probes_off;	 /* when the heap's figures were frozen, if before the end */
	uint64_t probed_earlier; /* for how long it had probes before the heap last began anew */
	uint64_t traced_from[VIEW_COUNT]; /* 0 for a view that is not traced */
	uint64_t untraced; /* how long allocators were loaded before they had probes */
	/* For each language runtime that it has and that is not understood, what that lacks. */
	const char *runtime_lacks[RUNTIME_COUNT];
	struct ending ending;
	struct memory_size size;     /* as last read */
	uint64_t anonymous_at_start; /* of its account */
	/* The size, as far as it can be told, of the blocks older than the trace that realloc has
	 * replaced. The heap has grown by this much less than its live bytes say. */
	uint64_t reallocated_bytes;
	uint64_t units;	       /* calls of the function of --per */
	uint64_t time_samples; /* of the CPU clock, less those in the probes */
	uint64_t expenses[EXPENSE_COUNT];
	uint64_t probe_time; /* the CPU time that those are estimated to have taken */
	uint64_t page_size;
};

/* What a leak adds to. Leaked pages are the first to be swapped out. */
static inline uint64_t private_bytes(const struct image_facts *facts)
{
	return facts->size.anonymous_bytes + facts->size.swap_bytes;
}

static inline bool has_older_blocks(const struct image_facts *facts)
{
	return !facts->from_start || facts->untraced;
}

struct profile_options {
	size_t budget_bytes, min_scratch;
	size_t (*measure)(void); /* for the budget */
	size_t max_ended_images;
	uint64_t min_age; /* younger heap blocks are not reported as live */
	bool is_shared;	  /* by processes that were found, not named */
	bool filtered;	  /* some blocks are not traced at all */
	bool list_blocks; /* snapshots list them, so an image keeps them past its end */
	uint64_t seed;
	uint64_t page_size; /* of the machine that the processes run on */
	void (*withdraw_handles)(void *context);
	void *context;
};

struct image {
	struct image_facts facts;
	struct profile *profile;
	struct profile_options *options; /* the profile's */
	struct stacks *stacks;		 /* the profile's */
	struct view views[VIEW_COUNT];
	struct live_blocks *blocks; /* NULL until the first, and after the end */
	struct older_blocks *older; /* with the blocks */
	uint64_t older_releases;    /* of blocks older than the trace */
	struct budget block_budget;
	uint64_t birth_epoch; /* in milliseconds: what the blocks' `born` counts from */
	struct regions regions;
	struct residency residency;
	struct timeline timeline;
	uint64_t next_point; /* when that is due */
	struct image *next;  /* an earlier one */
};

void image_add_points(struct image *image, uint64_t time);

/* Brings the timeline up to TIME. It comes before each change, and before a stack is looked up
 * for it, as any stack may go meanwhile. */
static inline void image_advance(struct image *image, uint64_t time)
{
	if (time >= image->next_point)
		image_add_points(image, time);
}

/* What a point would hold now. */
struct point image_point(const struct image *image);
