/* Closing the files of code that nothing needs any more.
 *
 * A module stays open for as long as a frame in the profile or a running process refers to it, as
 * frames are named only when they are shown. It must not stay longer: an open file would pin a
 * deleted one on disk, or the mounts of a container that has gone. */
#pragma once

#include "user/ingest/recorder.h"

/* NEEDED has a flag for each module's index. The caller sets the flags of the modules that other
 * threads still use. This sets the flags of those that the ingest thread uses, and destroys all
 * other modules. */
void unused_files_close(struct recorder *recorder, bool *needed);
