/* Where in a function its probes go.
 *
 * No probe changes a return address, so a call's result is read inside the function: where a
 * register already holds it, or else at the `ret`. A trap is most of what tracing costs, and one on
 * an instruction that the kernel must single-step costs several times more, so sites are put on
 * instructions that it emulates wherever the code allows.
 *
 * Sites keep off the places where a debugger breaks on a function: it would take our breakpoint for
 * the program's own byte, and put that back when it leaves. */
#pragma once

#include "user/probes/flow_graph.h"

struct probe_site {
	uint64_t file_offset;
	union site_shape shape;
};

struct sites {
	struct probe_site *all;
	size_t count;
	bool keeps_off_calls; /* which the kernel runs without regard to a shadow stack */
};

/* RULE is that of the frame at the site. Does nothing if the instruction has a site of that kind
 * and condition already, as when two functions end in the same code. */
void sites_add(struct sites *sites, const struct code_reader *code, const struct instruction *at,
	       union rule rule, union site_shape shape);

/* Whether a site's shape has room for RULE. */
bool site_can_hold(union rule rule);

/* The instructions at which gdb or lldb may put the breakpoint for a function. */
struct debugger_stops {
	uint64_t entry;
	uint64_t after_landing_pad, after_frame_setup, after_prologue;
};

struct debugger_stops debugger_stops_of(const struct code_reader *code, uint64_t function);
bool debugger_stops_at(const struct debugger_stops *stops, uint64_t address);

/* Adds a site that every call of FUNCTION passes once, with the arguments that SHAPE names still in
 * registers, and before it has stored anything. Returns its address; 0 if there is none. */
uint64_t sites_add_entry(struct sites *sites, const struct code_reader *code, struct span function,
			 union site_shape shape);

/* A function that allocates, with its graph. */
struct allocating_function {
	const struct code_reader *code;
	const struct flow_graph *graph;
	struct span span;
	union site_shape shape; /* its role and its arguments */
};

/* For a function that takes a size and returns a block. Adds result sites, of which every call that
 * returns a block passes exactly one. Where the size is still in a register there, that is the
 * call's only trap; on other paths an earlier site notes it.
 * Adds nothing and returns false unless that saves a trap on some path. */
bool sites_add_single_trap(struct sites *sites, const struct allocating_function *function);

/* Adds result sites after the entry site at ENTERED, or the exits themselves where there is no
 * better place. Adds nothing and returns false if there is no room for them after that site. */
bool sites_add_results(struct sites *sites, const struct allocating_function *function,
		       uint64_t entered);
