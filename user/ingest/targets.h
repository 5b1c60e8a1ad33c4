/* The traced processes as the draining thread knows them: each with its current image and code. */
#pragma once

#include "user/capture/capture.h"
#include "user/hotspot/java.h"
#include "user/ingest/announcements.h"
#include "user/profile/snapshot.h"

/* An allocator with probes on it. They stay in place across an exec. */
struct probed_module {
	struct module *module;
	uint64_t since; /* 0 if the process was held meanwhile */
};

/* How a process's heap is traced. */
struct heap_choice {
	bool wanted;
	bool gated;
	uint64_t sample_bytes; /* 0 for every block */
};

struct target {
	uint32_t slot;
	struct attached *attached; /* the controlling thread's side of it */
	struct target *next_news;
	bool has_news;
	struct process process;
	volatile struct traced_process *shared;
	struct image *image;   /* NULL once the process has ended */
	uint64_t serial;       /* of the last image */
	struct ending ending;  /* of the one before, or of the process */
	uint64_t size_time;    /* when the image's size was read */
	uint64_t leaving_time; /* when it last began to exit or to exec; or 0 */
	uint64_t account_began, next_scan;
	uint64_t largest_scanned; /* the most that it had in use, resident or swapped, at a scan */
	bool has_last_scan;	  /* it was scanned while it was held at its exit */
	struct code_map code;
	struct java java;
	struct probed_module *probed;
	size_t probed_count;
	struct heap_choice heap;
	struct anchor anchor;
	bool anchor_gone;
	bool is_fork; /* it has not yet run a program of its own */
	uint64_t dropped[DROPPED_COUNT], expenses[EXPENSE_COUNT]; /* as last read */
	uint64_t units, time_samples;
};

struct targets {
	struct target **slots;
	uint32_t slot_count, next_slot;
	struct target *with_news;
	struct strangers strangers;
	struct capture *capture;
	struct profile *profile;
	struct modules *modules;
	struct budget code_budget;
	/* That view is wanted. Regions are kept in any case, to check the heap against. */
	bool pages;
	uint64_t random;
	bool keeps_replaced; /* images that exec has replaced */
	uint64_t skipped_runs, drops;
	int news; /* an eventfd, written when a target has news */
};

#define for_each_target(each, targets)                                  \
	for (struct target * (each) = targets_next(targets, 0); (each); \
	     (each) = targets_next(targets, (each)->slot + 1))

/* The first in SLOT or above; or NULL. */
struct target *targets_next(const struct targets *targets, uint32_t slot);

/* Starts following a process, with a hold of its own on it. NULL if there is no free slot. */
struct target *targets_add(struct targets *targets, const struct process *process, bool is_fork);
/* An image that has not ended goes with it. */
void targets_remove(struct targets *targets, struct target *target, bool keep_last_image);

/* One whose probes may have to be placed or taken off; or NULL. */
struct target *targets_take_news(struct targets *targets);

/* Brings the counts that BPF keeps into the images. */
void targets_read_counters(struct targets *targets);

/* The same, if an event has been dropped. */
void targets_check_drops(struct targets *targets);

static inline struct memory_size memory_size_of(const struct process_size *size)
{
	return (struct memory_size){ size->rss_bytes, size->anonymous_bytes, size->shared_bytes,
				     size->swap_bytes };
}

/* Notes the size that the image had at TIME, unless a later one is known. False if it is not to be
 * believed, as the kernel may have been taking the process's memory away. */
bool target_note_size(struct target *target, const struct process_size *size, uint64_t time);

/* For a target that has no probes yet. */
void target_choose_heap(struct target *target, struct heap_choice heap);

/* NAME may be NULL. */
void target_exec(struct targets *targets, struct target *target, const char *name, uint64_t time);
void target_end(struct targets *targets, struct target *target, struct ending ending,
		uint64_t time);
void target_lose_anchor(struct targets *targets, struct target *target);

/* To be called when the code map has changed, or a module has been probed. */
void target_review_modules(struct targets *targets, struct target *target);
