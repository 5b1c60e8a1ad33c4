/* Whose code a frame is, so that reports can make the user's own stand out. */
#pragma once

#include "user/report/frames.h"

enum origin { ORIGIN_RUNTIME, ORIGIN_LIBRARY, ORIGIN_PROGRAM };

enum origin frame_origin(const struct shown_frame *frame);

/* Whether it is where a program or a thread starts, so that its callers say nothing. */
bool frame_is_start(const struct shown_frame *frame);
