/* Frames in folded code, each with the twin that its caller called.
 *
 * Names go by frame, and twins have the same one. So in a snapshot, each twin's frame is given a
 * spare module index that stands for the same file. To a report it is then a frame like any other,
 * with the right file and offset, and with names of its own. */
#pragma once

#include "user/binary/module.h"
#include "user/profile/frame_set.h"
#include "user/profile/selection.h"

struct twin_frame {
	uint64_t frame;	 /* as the snapshot has it */
	uint64_t origin; /* as the walk found it */
	uint64_t key;	 /* of the twin; 0 for a frame that is its own origin */
};

/* Starts as zeros. */
struct twin_frames {
	struct twin_frame *all;
	size_t count;
	uint32_t *modules; /* the one that each spare index stands for, or NO_MODULE */
	size_t module_count;
	struct frame_set callers; /* the frames that have been asked what they call */
	uint64_t *callees;	  /* for each of those, a key; or 0 */
};

void twin_frames_deinit(struct twin_frames *twins);

/* Forgets the modules whose index is not NEEDED, and marks the spare indexes that are. */
void twin_frames_keep(struct twin_frames *twins, bool *needed);

/* Adds to CALLERS the frames that call into folded code and have not been asked yet. Those that are
 * shown must have their functions' names. */
void twin_frames_find_callers(struct twin_frames *twins, const struct names *names,
			      const struct selected_view *view, struct frame_set *callers);
void twin_frames_set_callee(struct twin_frames *twins, uint64_t caller, uint64_t key);

/* Gives the rows traces in which the twins are told apart, where the callers have said which.
 * Returns what those take, which is at most ROOM. The other rows keep the names of all twins. */
size_t twin_frames_apply(struct twin_frames *twins, const struct names *names,
			 struct selected_view *view, size_t room);

struct twin_frame twin_frames_find(const struct twin_frames *twins, uint64_t frame);
