/* All that the ingest thread owns: the profile, and a recording for each traced process.
 *
 * A recording holds what it takes to turn one process's events into figures: its current image (the
 * profile of one program, from exec to exec), the map of its code, and BPF's counters as they were
 * last read. It knows nothing of how probes are placed or why the process was chosen, which is the
 * control thread's business. Only the ingest thread calls these functions while it runs. Times are
 * in nanoseconds, by now(). */
#pragma once

#include "user/base/budget.h"
#include "user/ingest/messages.h"
#include "user/ingest/options.h"
#include "user/runtimes/runtimes.h"
#include "user/unwind/unwinder.h"

/* A module whose allocator has probes on it. The probes stay in place across an exec. */
struct probed_module {
	struct module *module;
	/* When the probes were placed; 0 if the process was held meanwhile, so that no call was
	 * missed. */
	uint64_t since;
};

struct recording {
	struct recorder *recorder;
	uint32_t slot;
	struct process process;			/* whose descriptors are the control thread's */
	volatile struct traced_process *shared; /* its entry in BPF's table of processes */
	struct image *image;			/* NULL once the process has ended */
	uint64_t serial;			/* the serial number of the last image */
	struct recorded_state final_state;	/* once it has ended */
	bool has_changed;			/* since the changes were last taken */
	uint64_t size_time;			/* when the image's size was read */
	uint64_t leaving_time;			/* when it last began to exit or to exec; or 0 */
	/* When the scan of pages began that is the baseline for the process's growth, and the
	 * earliest time for its next periodic scan. */
	uint64_t account_began, next_scan;
	uint64_t largest_scanned; /* the most bytes in use, resident or swapped, at any scan */
	bool has_last_scan;	  /* it was scanned while it was held at its exit */
	struct code_map code;
	struct runtimes runtimes;
	struct probed_module *probed;
	size_t probed_count;
	enum backend backend; /* of its probes */
	bool anchor_gone;     /* the thread that its probes are tied to has exited */
	bool is_fork;	      /* it has not yet run a program of its own */
	uint64_t dropped[DROPPED_COUNT], expenses[EXPENSE_COUNT]; /* as last read */
	/* BPF's counts, as last read, of the calls of --per's function and of the samples for
	 * --time. */
	uint64_t units, time_samples;
};

/* What the control thread has said of the run as a whole, for the reports. */
struct run {
	uint64_t began, stopped; /* when tracing began and stopped; each is 0 until then */
	struct prices prices;
	struct descendants descendants; /* of the targets, when it began; they never change */
	/* Whether the targets' children go untraced, and whether some module has the function of
	 * --per. */
	bool omits_children, has_found_unit;
};

struct recorder {
	struct recording **slots; /* as in BPF's table of processes; NULL where one is free */
	uint32_t slot_count, next_slot;
	struct capture *capture;
	struct profile *profile;
	struct modules *modules;
	struct budget code_budget;
	struct unwinder *unwinder;
	struct payloads payloads;
	struct cache stack_traces; /* where BPF finds the handle of a stack that we know */
	struct heap_observer observer;
	struct announcements announcements;
	struct run run;
	/* Whether the pages view is wanted. Regions are kept in any case, to check the heap
	 * against. */
	bool pages;
	bool keeps_replaced;	      /* the images that an exec has replaced stay in the profile */
	uint64_t random;	      /* the state of a random number generator */
	uint64_t skipped_runs, drops; /* BPF's counts, as last read */
	int changed;		      /* an eventfd, readable while there are changes to take */
};

void recorder_init(struct recorder *recorder, const struct ingest_options *options);

/* Every recording must have been removed. */
void recorder_deinit(struct recorder *recorder);

/* The first recording in SLOT or above whose process has not ended, and has PID unless that is 0.
 * NULL if there is none. */
struct recording *recorder_next_live(const struct recorder *recorder, uint32_t slot, int pid);

#define for_each_live(each, recorder, pid)                                             \
	for (struct recording * (each) = recorder_next_live(recorder, 0, pid); (each); \
	     (each) = recorder_next_live(recorder, (each)->slot + 1, pid))

/* Starts recording PROCESS. One of the recorder's slots must be free. */
struct recording *recorder_add(struct recorder *recorder, struct process process,
			       enum arrival arrival, struct heap_choice heap);

/* Frees the recording and its slot. Its last image stays in the profile only if KEEPS_IMAGE is set
 * and the image has ended. */
void recording_remove(struct recording *recording, bool keeps_image);

/* Returns what has changed since the last call. The OOM killer's victims that are being recorded
 * are left out, and kept for recording_check_for_oom_kill(). */
struct changes recorder_take_changes(struct recorder *recorder);

/* Brings the counts that BPF keeps into the images. */
void recorder_read_counters(struct recorder *recorder);

/* Calls recorder_read_counters(), but only if BPF has dropped an event, which is cheap to tell. */
void recorder_check_drops(struct recorder *recorder);

struct recorded_state recording_state(const struct recording *recording);

/* The current image, or the one that the process ended in. NULL if the profile has dropped that. */
struct image *recording_last_image(const struct recording *recording);

static inline struct memory_size memory_size_of(const struct process_size *size)
{
	return (struct memory_size){ size->rss_bytes, size->anonymous_bytes, size->shared_bytes,
				     size->swap_bytes };
}

/* Notes the size that the image had at TIME, unless a later one is known. Returns false if SIZE is
 * not to be believed, as the kernel may have been taking the process's memory away. */
bool recording_note_size(struct recording *recording, const struct process_size *size,
			 uint64_t time);

/* Ends the image and begins the next. NAME may be NULL. */
void recording_exec(struct recording *recording, const char *name, uint64_t time);
void recording_end(struct recording *recording, struct ending ending, uint64_t time);

/* Corrects the ending of a process that has ended, if a record says that the OOM killer chose it.
 * The kernel marks a victim after it has sent SIGKILL, so that record can come after the record of
 * the exit. */
void recording_check_for_oom_kill(struct recording *recording);

/* The thread that the process's probes were tied to has exited, so they must be placed again. */
void recording_lose_anchor(struct recording *recording);

/* To be called when the code map has changed, or a module has been probed. */
void recording_review_modules(struct recording *recording);
