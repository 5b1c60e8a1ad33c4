/* What the ingest thread does for each message. messages.h says what each of them means. */
#pragma once

#include "user/ingest/recorder.h"

/* Returns the reply, which is all zeros unless the message is about one process. */
struct recorded_state dispatch(struct recorder *recorder, const struct message *message);
