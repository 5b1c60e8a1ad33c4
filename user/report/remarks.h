/* What several formats say in words about a process.
 *
 * Each is one line that is safe to print, and is to be freed. */
#pragma once

#include "user/profile/snapshot.h"

/* "shopd (pid 4121)". */
char *remark_process(const struct image_snapshot *image);

/* "exited with status 1"; NULL for a process that has not ended. */
char *remark_ending(struct ending ending);

/* "exact"; or "sampled" or "lossy", and why. Then what the view's figures leave out. */
char *remark_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
		      enum view_kind view);
