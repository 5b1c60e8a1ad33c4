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

/* An entry of an allocator that has no probes, as it only jumps through a pointer to one that has.
 */
struct forwarding {
	uint64_t address, value; /* of the pointer, in the process */
};

/* A target's gates, under --fast. Starts as zeros. */
struct gate_probes {
	struct gates *gates; /* or NULL */
	bool is_borrowed;    /* it is a child of vfork, and goes through its parent's gates */
	bool was_disturbed;
	struct links links;
	uint64_t *probed; /* the addresses of the gates that the links are for */
	size_t probed_count;
};

struct target {
	struct tracer *tracer;
	TAILQ_ENTRY(target) among_all;
	struct process process;
	uint32_t slot;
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
	struct probed_files *guarded; /* or NULL */
	bool uses_ptrace, counts_units;

	/* What monitor.c has seen of it. */
	struct process_size size;
	uint64_t size_time; /* when the reading that gave it began */
	uint64_t cpu_time;
	unsigned idle_ticks;
	unsigned matched_image; /* the last whose name was compared with the match */
	bool is_watched_closely;
	void *note; /* the watcher's */

	/* What overhead.c has counted. */
	struct {
		uint64_t time, cpu_time, expenses[EXPENSE_COUNT];
	} cost;			/* at the last tick */
	uint64_t overhead_debt; /* that the watcher has not yet been told of */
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
	uint32_t last_tree; /* the guard's number for a target and its forks */
	uint64_t next_file_closing;
	bool warned_of_cost, warned_of_too_many;
};

/* The body must not detach a target. */
#define for_each_target(each, tracer)                                          \
	for (struct target * (each) = TAILQ_FIRST(&(tracer)->targets); (each); \
	     (each) = TAILQ_NEXT(each, among_all))

/* NULL unless it is a target that has not ended. */
struct target *tracer_find(const struct tracer *tracer, pid_t pid);

/* Makes the tracer's epoll readable while FD is; or, if ONCE, only until it has been read once. */
struct error *tracer_poll(const struct tracer *tracer, int fd, bool once);

/* Takes over ERROR, which may be NULL. It is dropped if the process is on its way out. */
void tracer_warn_if_alive(const struct tracer *tracer, const struct process *process,
			  struct error *error);

/* Sends the ingest thread a message about the target, whose slot this fills in. */
struct recorded_state target_send(const struct target *target, struct message message);

/* Makes its heap view lossy, as some calls to its allocator may pass no probe. */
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
