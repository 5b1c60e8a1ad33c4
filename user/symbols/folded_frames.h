/* Frames in folded code, each with the function that its caller called.
 *
 * Code is folded when the linker keeps one copy of several identical functions
 * (binary/functions.h). Names are stored by frame, and the functions that were folded together
 * share one frame. So in a snapshot, each function's frame is given a spare module index that
 * stands for the same file. To a report it is then a frame like any other, with the right file and
 * offset, and with names of its own. */
#pragma once

#include "user/base/hash_table.h"
#include "user/binary/module.h"
#include "user/profile/selection.h"

struct folded_frame {
	uint64_t frame;	 /* as the snapshot has it */
	uint64_t origin; /* as the walk found it */
	uint64_t key;	 /* of the function; 0 for a frame that is its own origin */
};

/* Starts as zeros. */
struct folded_frames {
	struct folded_frame *all;
	size_t count;
	uint32_t *modules; /* the module index that each spare index stands for, or NO_MODULE */
	size_t module_count;
	/* For each calling frame that has been looked up, the lookup_key() of the function that it
	 * calls; or 0. */
	HASH_MAP(uint64_t) callees;
};

void folded_frames_deinit(struct folded_frames *folded);

/* Forgets each module whose flag in NEEDED, an array by module index, is false. Sets the flags of
 * the spare indexes that are still in use. */
void folded_frames_keep(struct folded_frames *folded, bool *needed);

/* Adds to CALLERS the frames that call into folded code and whose callee has not been looked up
 * yet. The frames that VIEW shows must already have their functions' names. */
void folded_frames_find_callers(struct folded_frames *folded, const struct names *names,
				const struct selected_view *view, struct hash_table *callers);
void folded_frames_set_callee(struct folded_frames *folded, uint64_t caller, uint64_t key);

/* Gives the rows of VIEW new stacks in which folded functions are told apart, wherever the caller
 * shows which function it called. Returns the bytes that the new stacks take, which is at most
 * ROOM. The other rows keep the names of all the functions that were folded. */
size_t folded_frames_apply(struct folded_frames *folded, const struct names *names,
			   struct selected_view *view, size_t room);

struct folded_frame folded_frames_find(const struct folded_frames *folded, uint64_t frame);
