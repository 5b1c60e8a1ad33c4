/* Where in a function its probes go.
 *
 * A trap is most of what tracing costs, and one on an instruction that the kernel must single-step
 * costs several times more. So sites are chosen by reading the code. Whatever cannot be proved
 * falls back to the entry and a return probe. */
#pragma once

#include "user/binary/flow_graph.h"

/* ELF addresses. */
struct span {
	uint64_t start, end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

struct probe_site {
	uint64_t file_offset;
	union site_shape shape;
};

struct sites {
	struct probe_site *all;
	size_t count;
};

/* Does nothing if the address has a site of that kind already, as those of aliases do. */
void sites_add(struct sites *sites, const struct code_reader *code, uint64_t address,
	       union site_shape shape);

/* Adds the first emulated instruction that every call reaches exactly once, with the arguments and
 * the stack pointer that SHAPE needs intact; or else the entry. */
void sites_add_entry(struct sites *sites, const struct code_reader *code, struct span function,
		     union site_shape shape);

/* For a function that takes a size and returns a block. Adds the places where the result is known,
 * of which every call that returns passes exactly one. Where the size is still in a register there,
 * that is the call's only trap; on other paths an earlier site notes it.
 * Adds nothing and returns false unless all successful calls pass only emulated instructions. */
bool sites_add_single_trap(struct sites *sites, const struct code_reader *code,
			   struct span function, enum site_register size);

/* For a function that must not have a return probe, and whose entry is probed: adds such places,
 * or its return instructions. Adds nothing and returns false if its code cannot be followed. */
bool sites_add_results(struct sites *sites, const struct code_reader *code, struct span function);
