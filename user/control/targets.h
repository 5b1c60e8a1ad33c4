/* All that the control thread owns: the processes being traced, which are called targets, and the
 * tracer that they belong to.
 *
 * A target holds what it takes to keep probes on one process. Its figures are not here: they are
 * the ingest thread's, which knows the process only by its slot. Nothing outside user/control
 * includes this, and no other thread reads these structs. */
#pragma once

#include "user/control/options.h"
#include "user/control/shared_probes.h"
#include "user/control/unit_function.h"

#include <sys/queue.h>

/* A module that has been probed in a target, or that could not be and then has no links. */
struct tried_module {
	struct module *module;
	struct links links;
};

/* A pointer through which one allocator's entry, such as malloc, only jumps to an entry of another
 * allocator. Only the second entry has probes. */
struct forwarding {
	uint64_t address, value; /* of the pointer, in the process */
};

/* A target's gates, which are the code that --fast puts into it (gate/gates.h), and the uprobes on
 * them. Starts as zeros. */
struct gate_probes {
	struct gates *gates; /* or NULL */
	bool is_borrowed;    /* the target is a child of vfork, and uses its parent's gates */
	bool was_disturbed;  /* another tool has changed a gate, and the user has been warned */
	struct links links;
	uint64_t *probed; /* the addresses of the gates that the links are for */
	size_t probed_count;
};

struct target {
	struct tracer *tracer;
	TAILQ_ENTRY(target) among_all;
	struct process process;
	uint32_t slot; /* its index in BPF's table of processes */
	/* Its entry in BPF's table. `tracing`, `anchor`, `backend` and `sample_bytes` are ours to
	 * set. */
	volatile struct traced_process *shared;
	bool is_ours; /* it belongs to a command that we started */
	bool is_held; /* stopped whenever it loads code, so that nothing goes untraced */
	struct heap_choice heap;

	/* Its probes, which probes.c keeps up to date. */
	struct loaded_code code; /* as of the last update */
	struct anchor anchor;
	struct tried_module *tried;
	size_t tried_count;
	struct forwarding *forwardings;
	size_t forwarding_count;
	struct gate_probes gate;
	struct probed_files *guarded; /* the files whose code we have changed; or NULL */
	/* Whether it has code that will ptrace its own process, and whether the function of --per
	 * has been probed in it. */
	bool uses_ptrace, counts_units;

	/* What monitor.c has seen of it. */
	struct process_size size;
	uint64_t size_time;  /* when the reading of `size` began, in nanoseconds by now() */
	uint64_t cpu_time;   /* the nanoseconds of CPU time that it had used when last checked */
	unsigned idle_ticks; /* counts the ticks at which it had used no more CPU time */
	/* Its count of execs when its name was last compared with the process match. */
	unsigned matched_image;
	bool is_watched_closely; /* the watcher wants to see it at each quick tick */
	void *note;		 /* the watcher's own pointer for this target */

	/* What overhead.c has counted. */
	struct {
		uint64_t time, cpu_time, expenses[EXPENSE_COUNT];
	} cost;			/* at the last tick */
	uint64_t overhead_debt; /* as in struct target_status; not yet given to the watcher */
};

struct tracer {
	struct tracer_options options;
	struct capture *capture;
	struct symbolizer *symbolizer; /* only held here, and used through `ingest` */
	struct ingest *ingest;
	struct guard *guard; /* NULL without a heap view, and once it has ended */
	int epoll;	     /* readable when tracer_handle_events() has work */
	TAILQ_HEAD(, target) targets;
	size_t target_count;
	struct discovery *discovery; /* NULL without a match */
	struct shared_probes shared_probes;
	struct unit_function unit_function;
	struct prices prices;
	/* The number last given to a process tree, which is how the guard knows a target and its
	 * forks. */
	uint32_t last_tree;
	uint64_t next_file_closing; /* when unused files are next closed, by now() */
	bool warned_of_cost, warned_of_too_many;
};

/* The body must not detach a target. */
#define for_each_target(each, tracer)                                          \
	for (struct target * (each) = TAILQ_FIRST(&(tracer)->targets); (each); \
	     (each) = TAILQ_NEXT(each, among_all))

/* Returns the target with this PID, or NULL if there is none or it has ended. */
struct target *tracer_find(const struct tracer *tracer, pid_t pid);

/* Makes the tracer's epoll readable while FD is; or, if ONCE, only until it has been read once. */
struct error *tracer_poll(const struct tracer *tracer, int fd, bool once);

/* Shows ERROR as a warning, unless PROCESS is exiting or has ended. Takes over ERROR, which may be
 * NULL. */
void tracer_warn_if_alive(const struct tracer *tracer, const struct process *process,
			  struct error *error);

/* Sends the ingest thread a message about the target, whose slot this fills in. */
struct recorded_state target_send(const struct target *target, struct message message);

/* Marks the target's heap view as lossy, as some calls to its allocator may pass no probe. */
void target_count_gap(const struct target *target);

/* Sets which of its events BPF sends, as a combination of enum tracing. */
void target_set_tracing(const struct target *target, uint32_t tracing);

/* Whether its probes are those that all processes share. */
static inline bool target_shares_probes(const struct target *target)
{
	return target->anchor.thread == EVERY_PROCESS;
}

/* NULL if no attempt has been made to probe MODULE. */
struct tried_module *target_find_tried(const struct target *target, const struct module *module);

struct target_status target_read_status(struct target *target, const struct recorded_state *state);
