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

/* Whether the process was killed for lack of memory, or crashed. */
bool ending_is_violent(struct ending ending);

#define ALLOCATOR_NAMES_SIZE 96
#define SERVICE_NAME_SIZE 96

/* What a report says of an image, besides its figures. Times and durations are in nanoseconds, and
 * times are on the monotonic clock. */
struct image_facts {
	uint64_t serial; /* unique in a run */
	int pid;
	unsigned number; /* how many execs of the process came before this image */
	char name[THREAD_NAME_SIZE];
	/* The names of the allocators that have probes; empty if none has. */
	char allocators[ALLOCATOR_NAMES_SIZE];
	char service[SERVICE_NAME_SIZE]; /* its container or unit, if that is known */
	uint64_t program; /* a frame (trace.h) that identifies the executable file; or 0 */
	bool from_start;  /* it has been followed since its exec */
	/* Every allocation is traced, so a release of an unknown block means that the block is
	 * older than the trace. */
	bool sees_every_block;
	/* The heap is traced through the gate, the code that --fast maps into a process. */
	bool gated;
	/* The mean number of bytes allocated between two samples; 0 if the heap is not sampled by
	 * bytes. */
	uint64_t sample_bytes;
	/* `ended` is 0 while the image is still followed. */
	uint64_t began, ended;
	/* When the heap probes were removed, if that was before the end; else 0. */
	uint64_t probes_off;
	/* For how long the image had heap probes before the heap view was last restarted. */
	uint64_t probed_earlier;
	/* When tracing of each view began; 0 for a view that is not traced. */
	uint64_t traced_from[VIEW_COUNT];
	uint64_t untraced; /* how long allocators were loaded before they had probes */
	/* For each language runtime that is in the process but whose frames cannot be walked, a
	 * text that says what the runtime lacks. NULL for the other runtimes. */
	const char *runtime_lacks[RUNTIME_COUNT];
	struct ending ending;
	struct memory_size size; /* the kernel's memory counters, as last read */
	/* The anonymous bytes when the RSS account (account.h) began. */
	uint64_t anonymous_at_start;
	/* The size, as far as it can be told, of the blocks older than the trace that realloc has
	 * replaced. The heap has grown by this much less than its live bytes say. */
	uint64_t reallocated_bytes;
	uint64_t units; /* how often the function that --per names was called */
	/* Samples of the CPU clock (--time), except those that landed in the probes. */
	uint64_t time_samples;
	uint64_t expenses[EXPENSE_COUNT]; /* how much of each kind of work the probes have done */
	uint64_t probe_time; /* the CPU time that `expenses` is estimated to have taken */
	uint64_t page_size;
};

/* The process's anonymous bytes, resident or swapped, which is the figure that a leak raises. Swap
 * counts because leaked pages are the first to be swapped out. */
static inline uint64_t private_bytes(const struct image_facts *facts)
{
	return facts->size.anonymous_bytes + facts->size.swap_bytes;
}

static inline bool has_older_blocks(const struct image_facts *facts)
{
	return !facts->from_start || facts->untraced;
}

struct profile_options {
	/* The limit of the total budget (base/budget.h), and the least number of bytes that it
	 * keeps free as working memory for a report. */
	size_t budget_bytes, min_scratch;
	size_t (*measure)(void); /* returns allocbpf's own anonymous memory in bytes; may be NULL */
	size_t max_ended_images;
	/* Heap blocks younger than this, in nanoseconds, are not reported as live. */
	uint64_t min_age;
	bool is_shared; /* allocbpf finds the processes itself, instead of the user naming each */
	bool filtered;	/* some blocks are not traced at all */
	/* Snapshots list single blocks, so an image keeps its blocks after it has ended. */
	bool list_blocks;
	uint64_t seed;
	uint64_t page_size; /* of the machine that the processes run on */
	/* Called with `context` after stacks were removed, to make BPF forget the stack handles
	 * (stacks.h) that it has cached. */
	void (*withdraw_handles)(void *context);
	void *context;
};

struct image {
	struct image_facts facts;
	struct profile *profile;
	struct profile_options *options; /* the profile's */
	struct stacks *stacks;		 /* the profile's */
	struct view views[VIEW_COUNT];
	/* NULL before the first block, and after the image has ended. */
	struct live_blocks *blocks;
	struct older_blocks *older; /* allocated and freed together with `blocks` */
	uint64_t older_releases;    /* how many blocks older than the trace have been released */
	struct budget block_budget;
	uint64_t birth_epoch; /* in milliseconds: what the blocks' `born` counts from */
	struct regions regions;
	struct residency residency;
	struct timeline timeline;
	uint64_t next_point; /* the time at which the timeline's next point is due */
	struct image *next;  /* the next image in the profile's list, which began earlier */
};

void image_add_points(struct image *image, uint64_t time);

/* Adds the points of the timeline that are due by TIME. Call this before each change to the image's
 * figures, and before looking up the stack for that change, because adding a point may trigger
 * eviction, which may remove any stack. */
static inline void image_advance(struct image *image, uint64_t time)
{
	if (time >= image->next_point)
		image_add_points(image, time);
}

/* Returns the image's current figures as a point of its timeline. */
struct point image_point(const struct image *image);
