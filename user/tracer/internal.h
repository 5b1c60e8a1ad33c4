/* What the files of the tracer share. */
#pragma once

#include "user/capture/prices.h"
#include "user/gate/room.h"
#include "user/symbols/symbolizer.h"
#include "user/tracer/drain.h"
#include "user/tracer/plan.h"
#include "user/tracer/tracer.h"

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

/* A target as the controlling thread knows it. */
struct attached {
	struct target
		*target; /* to be looked into only on the draining thread, but for its process */
	struct heap_choice heap;
	struct gating *gating;	      /* or NULL */
	struct mapped_module *mapped; /* as of the last look */
	size_t mapped_count;
	struct tried_module *tried;
	size_t tried_count;
	unsigned image; /* the number of the one that they were tried in */
	bool uses_ptrace, counts_units;
	bool too_hot; /* for --max-overhead */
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
	struct prices prices;
	uint64_t began, stopped;

	/* The controlling thread's. */
	struct attached **attached;
	size_t attached_count;
	int epoll;
	bool warned_of_cost;
	struct searched_module *searched;
	size_t searched_count;

	/* The reporting thread's. */
	struct symbolizer *symbolizer;
};

/* Places the probes that a target lacks, and again those that it has lost. */
struct error *probing_update(struct tracer *tracer, struct attached *attached);

/* Moves all of the target's links to LINKS. */
void probing_take_links(struct attached *attached, struct links *links);

/* Takes the target's heap probes off, and keeps its heap's figures as they are. */
void probing_give_up(struct tracer *tracer, struct attached *attached);

/* Counts what the target's gate has dropped. */
void probing_count_dropped(struct tracer *tracer, struct attached *attached);

/* Warns, once in a run, if the probes have been slowing the target much. If it MAY_ACT, it holds
 * them to --max-overhead. */
void overhead_watch(struct tracer *tracer, struct attached *attached, bool may_act);

bool units_are_in(struct tracer *tracer, const struct module *module);
struct error *units_probe(struct tracer *tracer, struct attached *attached,
			  struct tried_module *tried);
void units_deinit(struct tracer *tracer);

/* Notes what is resident now, as the start of the target's account. */
void reading_start_account(struct tracer *tracer, struct target *target);
