/* What a language runtime provides, in user space.
 *
 * A runtime is a virtual machine or an interpreter, such as HotSpot. One that bpf/runtimes/table.h
 * lists has its own step, the function that takes a stack walk from one of its frames to the
 * caller. It defines NAME_runtime with the first three members of struct runtime. A runtime whose
 * frames are walked like native ones, but whose code is in no file, has only the last two.
 *
 * Everything that these functions read comes from the target, and may be hostile or half
 * written. */
#pragma once

#include "bpf/abi/runtimes.h"
#include "user/binary/lookup.h"
#include "user/binary/module.h"
#include "user/profile/runtime_frames.h"
#include "user/runtimes/target_memory.h"

#define MAX_SITE_FRAMES 64

/* The source-level frames that one frame found by a stack walk stands for. */
struct runtime_site {
	bool is_gap;	   /* the runtime keeps some frames from here elsewhere than on the stack */
	bool is_last;	   /* the frame that the walk found beyond this one is not its caller */
	size_t count;	   /* several where calls were inlined, and none for a stub */
	uint64_t frames[]; /* innermost first */
};

struct runtime {
	/* The size in bytes of the struct that describes one running instance of the runtime. That
	 * struct begins with a struct runtime_layout, and BPF gets as much of it as a union
	 * published_layout holds. */
	size_t description_size;

	/* Fills DESCRIPTION, which is all zeros, from a process that has LIBRARY loaded at BIAS.
	 * MEMORY lasts as long as the struct. Returns false if the runtime has not started far
	 * enough, and also if it is not understood: then *MISSING is set to a constant text that
	 * names what could not be found. */
	bool (*describe)(struct runtime_layout *description, struct target_memory *memory,
			 Elf *library, uint64_t bias, const char **missing);

	/* Fills SITE, which is empty and has room for MAX_SITE_FRAMES, from FRAME, the two words
	 * that the runtime's step gave. Returns false if the code has been freed since, so that the
	 * names may be those of other code. */
	bool (*name)(const struct runtime_layout *description, const __u64 frame[2],
		     struct runtime_frames *frames, struct runtime_site *site);

	/* Opens a file that names the GENERATED code of one process. -1 if there is none. */
	int (*open_symbols)(const struct module *generated);

	/* Answers LOOKUP from the file that open_symbols() gave, which is the lookup's module_fd.
	 * This runs in the symbol helper (symbols/helper.h). */
	void (*look_up)(const struct lookup *lookup);
};
