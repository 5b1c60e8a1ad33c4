/* The frames of a language runtime, by name: a function and a line, whether the runtime happened to
 * be interpreting it or running compiled code.
 *
 * A native frame can be named later, from its file. A runtime's cannot, so it is named when it is
 * first seen, and a trace points straight at the result. There is one copy of each. It never
 * changes, and stays while any trace has it, so a snapshot can read it on any thread. One thread
 * adds and sweeps. */
#pragma once

#include "user/base/hash_table.h"
#include "user/profile/names.h"
#include "user/profile/runtime_table.h"
#include "user/profile/trace.h"

/* To initialise this, set `budget` and leave the rest as zeros. */
struct runtime_frames {
	HASH_MAP(struct runtime_frame *) all; /* by identity */
	struct budget budget;
	size_t requests; /* how many new frames were asked for since the last sweep */
};

void runtime_frames_deinit(struct runtime_frames *frames);

/* Returns the frame for SOURCE, and adds it if it is new. If the budget is used up, returns the
 * runtime's one nameless frame instead. */
uint64_t runtime_frames_intern(struct runtime_frames *frames, enum runtime_id runtime,
			       struct source source);

/* When the table is filling up, frees the frames that no trace has, and returns true. */
bool runtime_frames_sweep(struct runtime_frames *frames);
