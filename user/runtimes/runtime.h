/* What a language runtime provides, in user space.
 *
 * A runtime that bpf/runtimes/table.h lists has its frames walked by a step of its own. It defines
 * NAME_runtime with the first three members here. A runtime whose frames are walked like native
 * ones, but whose code is in no file, has only the last two.
 *
 * Everything that these functions read comes from the target, and may be hostile or half written.
 */
#pragma once

#include "bpf/abi/runtimes.h"
#include "user/binary/lookup.h"
#include "user/binary/module.h"
#include "user/profile/runtime_frames.h"
#include "user/runtimes/target_memory.h"

#define MAX_SITE_FRAMES 64

/* The frames of a trace that one frame of a walk stands for. */
struct runtime_site {
	bool is_gap;	   /* the runtime keeps some frames from here elsewhere than on the stack */
	bool is_last;	   /* what the walk found beyond it is not its caller */
	size_t count;	   /* several where calls were inlined, and none for a stub */
	uint64_t frames[]; /* innermost first */
};

struct runtime {
	/* Of the struct that describes one running instance. It begins with a struct
	 * runtime_layout, and BPF gets as much of it as a union published_layout holds. */
	size_t description_size;

	/* Fills that struct, which is all zeros, from a process that has LIBRARY loaded at BIAS.
	 * MEMORY lasts as long as the struct. Returns false if the runtime has not started far
	 * enough, and also if it is not understood: then *MISSING is set to a constant text, for
	 * what it lacks. */
	bool (*describe)(struct runtime_layout *description, struct target_memory *memory,
			 Elf *library, uint64_t bias, const char **missing);

	/* Fills SITE, which is empty and has room for MAX_SITE_FRAMES, for the two words that the
	 * step gave. Returns false if the code has gone since, so that the names may be another's.
	 */
	bool (*name)(const struct runtime_layout *description, const __u64 frame[2],
		     struct runtime_frames *frames, struct runtime_site *site);

	/* Opens a file that names the GENERATED code of one process. -1 if there is none. */
	int (*open_symbols)(const struct module *generated);

	/* Answers from that file, which is the lookup's module_fd. It runs in the symbol helper. */
	void (*look_up)(const struct lookup *lookup);
};
