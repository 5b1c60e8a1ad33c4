/* A probe site is an instruction that gets a uprobe, with what BPF is to read there. This file
 * keeps lists of sites, and chooses the one at a function's entry.
 *
 * No probe changes a return address, so a call's result has sites of its own: see
 * result_sites.h. A trap is most of what tracing costs, and one on an instruction that the
 * kernel must single-step costs several times more. So sites go on instructions that the kernel
 * emulates, wherever the code allows.
 *
 * Sites keep off the places where a debugger breaks on a function. It would take our breakpoint
 * for the program's own code, and write it back when it leaves. */
#pragma once

#include "user/binary/code.h"

struct probe_site {
	uint64_t file_offset;
	union site_shape shape;
};

struct sites {
	struct probe_site *all;
	size_t count;
	/* If set, no site goes on a call instruction, which the kernel would run without regard to
	 * a shadow stack. */
	bool keeps_off_calls;
};

/* Adds a site on the instruction AT. SHAPE says what BPF is to read there, and RULE is the
 * unwinding rule of the frame there. Does nothing if the instruction has a site of that kind and
 * condition already, as when two functions end in the same code. */
void sites_add(struct sites *sites, const struct code_reader *code, const struct instruction *at,
	       union rule rule, union site_shape shape);

/* Whether the unwinding rule RULE fits in the bits that a union site_shape has for it. */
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
