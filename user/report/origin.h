/* Whether a frame is in the user's own program, in a library, or in a language's runtime.
 *
 * Reports stress the program's frames and fold the runtime's away, so that a reader sees their own
 * code first. The answer is a guess from the names of the function and its file. It changes no
 * figure. */
#pragma once

#include "user/report/frames.h"

enum origin { ORIGIN_RUNTIME, ORIGIN_LIBRARY, ORIGIN_PROGRAM };

enum origin frame_origin(const struct shown_frame *frame);

/* Whether FRAME is where a program or a thread starts, so that its callers are not worth
 * showing. */
bool frame_is_start(const struct shown_frame *frame);
