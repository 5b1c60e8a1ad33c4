/* Choosing the probe sites at which the result of an allocating function is read.
 *
 * A call's result is read inside the function, where a register already holds what will be
 * returned, or else at the return itself. The places are found by following values from register to
 * register through the function's flow graph. Every call that returns a block passes exactly one of
 * the sites chosen. A site is an instruction that gets a uprobe (sites.h), and each hit of one is a
 * trap. */
#pragma once

#include "user/probes/flow_graph.h"
#include "user/probes/sites.h"

/* A function that allocates, with its graph. */
struct allocating_function {
	const struct code_reader *code;
	const struct flow_graph *graph;
	struct span span;
	union site_shape shape; /* its role and its arguments */
};

/* FUNCTION must be one that takes a size and returns a block. Adds result sites, of which every
 * call that returns a block passes exactly one. Where the size is still in a register there, that
 * is the call's only trap; on other paths an earlier site notes the size. Adds nothing and returns
 * false unless that saves a trap on some path. */
bool sites_add_single_trap(struct sites *sites, const struct allocating_function *function);

/* Adds result sites that come after the entry site, whose address is ENTERED. They go on the
 * function's exits where there is no better place. Adds nothing and returns false if there is no
 * room for them after that site. */
bool sites_add_results(struct sites *sites, const struct allocating_function *function,
		       uint64_t entered);
