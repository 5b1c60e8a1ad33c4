/* The control-flow graph of one function: every instruction that a call of it can run, and the
 * ways in which the call can end.
 *
 * Tail calls within the file are followed, and other calls are single steps. Probes are placed
 * by this graph, so it is built either whole or not at all. */
#pragma once

#include "user/binary/code.h"
#include "user/binary/prologue.h"
#include "user/probes/restartable.h"

#define NO_NODE UINT32_MAX

/* The functions of a file that a graph does not go into, when a tail call leads to one. */
struct flow_bounds {
	struct spans entries; /* allocators' functions that have probes of their own */
	struct spans copiers; /* memset and its like, which return their first argument */
	struct critical_sections
		critical; /* these it does go into, and on to their abort handlers */
	/* The file has glibc's assertions, which look as if they could return. */
	bool has_assertions;
	struct flow_memory *memory; /* what the graphs of the file share */
};

/* Fills in `copiers` and `critical` from the file. flow_bounds_deinit() frees all of the struct's
 * arrays. */
void flow_bounds_init(struct flow_bounds *bounds, const struct code_reader *code);
void flow_bounds_deinit(struct flow_bounds *bounds);

#define SCOPED_BOUNDS __attribute__((cleanup(flow_bounds_deinit)))

enum flow_exit {
	EXIT_NONE,
	EXIT_RETURN,
	EXIT_TO_COPIER, /* the result is the first argument */
	EXIT_TO_ENTRY,
	EXIT_ELSEWHERE, /* to another file, or to an address that is computed */
};

/* An instruction; or one of the two ways out of a branch, which has the branch's address and no
 * effects. */
struct flow_node {
	struct instruction instruction;
	uint32_t next[2]; /* the indexes of the nodes that may follow; or NO_NODE */
	union rule rule;  /* of the frame; RULE_NONE if it is not known */
	struct frame_layout layout;
	uint8_t exit;	    /* an enum flow_exit */
	uint8_t only_if;    /* for a way out of a branch, its condition; else SITE_ALWAYS */
	bool can_exit;	    /* some path from here gets to an exit */
	bool is_critical;   /* it is in a critical section, where no probe may lie */
	bool guessed_final; /* a call that is taken never to return, without proof */
};

struct flow_graph {
	struct flow_node *nodes; /* the entry first */
	uint32_t count;
	/* The function jumps through a table. All instructions and exits are in the graph, but not
	 * all edges. */
	bool has_switch;
};

/* False if some path cannot be followed. Free `nodes` either way. */
bool flow_graph_build(struct flow_graph *graph, const struct code_reader *code,
		      const struct flow_bounds *bounds, uint64_t entry);

#define SCOPED_GRAPH SCOPED /* `nodes` comes first */

/* The one node that leads to NODE; NO_NODE if there are several, or none. */
uint32_t flow_graph_predecessor(const struct flow_graph *graph, uint32_t node);
