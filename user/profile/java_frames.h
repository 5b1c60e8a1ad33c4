/* Java frames by name: a method and a line, however the JVM happened to be running it.
 *
 * A frame of a trace points straight at one. It never changes, and stays while any trace has it,
 * so a snapshot can read it on any thread. One thread adds and sweeps. */
#pragma once

#include "user/base/budget.h"
#include "user/profile/names.h"
#include "user/profile/trace.h"

struct java_frame {
	uint64_t identity; /* the same in every run */
	atomic_int traces;
	uint32_t size;
	struct place *place; /* with its text, in the same allocation */
};

static inline struct java_frame *java_frame_of(uint64_t frame)
{
	return (struct java_frame *)(uintptr_t)(frame & (((uint64_t)1 << FRAME_TAG_SHIFT) - 1));
}

struct java_frames;

struct java_frames *java_frames_create(struct budget budget);
void java_frames_destroy(struct java_frames *frames);

/* The frame for SOURCE. Without room for it, the frame that has no name. */
uint64_t java_frames_intern(struct java_frames *frames, struct source source);

/* When the table is filling up, frees the frames that no trace has, and returns true. */
bool java_frames_sweep(struct java_frames *frames);
