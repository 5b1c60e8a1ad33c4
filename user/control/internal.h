/* What the files of the tracer share. */
#pragma once

#include "user/binary/module.h"
#include "user/capture/prices.h"
#include "user/control/tail_calls.h"
#include "user/control/tracer.h"
#include "user/ingest/memory_plan.h"
#include "user/ingest/memory_sources.h"
#include "user/ingest/thread.h"
#include "user/ingest/untraced_children.h"
#include "user/process/maps.h"
#include "user/symbols/symbolizer.h"

#include <stdatomic.h>

/* Where a module has the function of --per, if at all. */
struct searched_module {
	const struct module *module;
	struct sites sites;
};

/* A module that was probed, or could not be. */
struct tried_module {
	struct module *module;
	struct links links;
};

/* The probes on every copy of one file, for all processes. */
struct probed_copies {
	struct module *module;
	struct links links;
};

/* The processes that there were at the last look, by pid. */
struct discovery {
	struct candidate *candidates;
	size_t count;
	long last_pid;
	/* For each size class: when the time spent on its newcomers will be within its share. */
	uint64_t paid_at[SIZE_CLASS_COUNT];
};

/* A target as the controlling thread knows it. */
struct attached {
	/* To be looked into only on the draining thread, but for its process. */
	struct target *target;
	size_t index;		     /* among the tracer's */
	char name[THREAD_NAME_SIZE]; /* as of the last tick, like the size */
	struct process_size size;
	uint64_t size_read; /* when the reading that gave it began */
	unsigned last_image, matched_image;
	void *note;   /* the watcher's */
	bool is_ours; /* it belongs to a command that we started */
	struct heap_choice heap;
	struct gating *gating;	      /* or NULL */
	struct guarding *guarding;    /* or NULL */
	struct mapped_module *mapped; /* as of the last look */
	size_t mapped_count;
	struct tried_module *tried;
	size_t tried_count;
	struct forwardings forwardings;
	unsigned image;	     /* the number of the one that they were tried in */
	size_t code_changes; /* the code map's count, at the last look */
	bool uses_ptrace, counts_units;
	bool is_watched_closely;
	uint64_t cpu_time; /* at the last look */
	unsigned idle_looks;
	uint64_t overhead_debt; /* that the watcher has not yet been told of */
	struct anchor anchor;
	bool held; /* whenever it loads code, so that nothing goes untraced */
	struct {
		uint64_t time, cpu_time, expenses[EXPENSE_COUNT];
	} cost; /* at the last tick */
};

struct tracer {
	struct tracer_options options;
	struct plan plan;
	struct capture *capture;
	struct drain *drain;

	/* The draining thread's. */
	struct targets targets;
	struct fold fold;
	struct prices reported_prices; /* a copy of `prices` */
	uint64_t began, stopped;

	/* The controlling thread's. */
	struct attached **attached;
	size_t attached_count;
	struct prices prices;
	int epoll;
	uint32_t last_tree;
	struct guard *guard; /* NULL without a heap view, and once it has ended */
	struct discovery discovery;
	struct anchor anchor_of_all; /* without a thread, probes are for one process each */
	struct probed_copies *everywhere;
	size_t everywhere_count;
	uint64_t next_reclaiming;
	uint64_t next_scan; /* when the scans between snapshots will have been paid for */
	bool warned_of_cost, warned_of_crowd;
	struct searched_module *searched;
	size_t searched_count;
	atomic_bool has_found_unit; /* which snapshots read too */

	pthread_mutex_t checking; /* held while regions are checked against /proc */

	/* Whoever holds a snapshot's. */
	pthread_mutex_t reading;
	struct symbolizer *symbolizer;
	struct fingerprints fingerprints;
	bool names_children; /* of the targets, which do not include them */
	struct descendants descendants_at_start;
};

/* Makes tracer_fd() readable while FD is; or, if ONCE, only until tracer_tend() has seen that. */
struct error *tracer_await(const struct tracer *tracer, int fd, bool once);

/* NULL unless it is a target that has not ended. */
struct attached *tracer_find(const struct tracer *tracer, pid_t pid);

/* Takes over ERROR, which may be NULL. */
void tracer_warn_if_alive(struct tracer *tracer, const struct process *process,
			  struct error *error);

/* Destroys ATTACHED. */
void tending_let_go(struct tracer *tracer, struct attached *attached, bool has_ended);

/* Has BPF announce the processes that match and take memory. */
void discovery_want_newcomers(struct tracer *tracer);

/* Tells the watcher of the victims, and attaches to the newcomers. True if it has attached to any.
 */
bool discovery_meet_strangers(struct tracer *tracer, const struct strangers *strangers);

/* For a process that has been let go of, and may come to match again. */
void discovery_reconsider(struct discovery *discovery, pid_t pid);

/* Does nothing for a file that is probed already. */
struct error *everywhere_probe(struct tracer *tracer, struct module *module,
			       const struct sites *sites);
bool everywhere_is_probed(const struct tracer *tracer, const struct module *module);
void everywhere_take_unused(struct tracer *tracer, struct links *links);

void reclaim_files(struct tracer *tracer);

/* Places the probes that a target lacks, and again those that it has lost. */
struct error *probing_update(struct tracer *tracer, struct attached *attached);

/* Moves all of the target's links to LINKS. */
void probing_take_links(struct attached *attached, struct links *links);

/* Takes the target's heap probes off, and keeps its heap's figures as they are. */
void probing_give_up(struct tracer *tracer, struct attached *attached);

/* Counts as dropped what may have got past the target's gate or its probes. */
void probing_count_dropped(struct tracer *tracer, struct attached *attached);

void overhead_begin(const struct tracer *tracer, struct attached *attached);

/* Warns, once in a run, if the probes have been slowing the target much. If it MAY_ACT, it holds
 * them to --max-overhead. */
void overhead_watch(struct tracer *tracer, struct attached *attached, bool may_act);

/* Where MODULE has the function of --per; mostly nowhere. */
const struct sites *units_sites(struct tracer *tracer, const struct module *module);

/* After its first probes. */
void units_warn_if_absent(struct tracer *tracer, const struct attached *attached);

/* Forgets the modules whose index is not NEEDED; without it, all. */
void units_keep(struct tracer *tracer, const bool *needed);
