/* Whose code a frame is, so that reports can make the user's own stand out. */
#pragma once

#include "user/report/frames.h"

enum origin { ORIGIN_RUNTIME, ORIGIN_LIBRARY, ORIGIN_PROGRAM };

enum origin frame_origin(const struct shown_frame *frame);
