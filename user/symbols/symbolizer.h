/* Turning the frames of a snapshot, which are offsets in files, into functions, source files and
 * lines. The files are read by the symbol helper: see helper.h.
 *
 * Only the frames to be shown are looked up, and their names are kept for later reports. Functions
 * come first, for every module; lines come after, so that DWARF which is corrupt or too large costs
 * nothing else. One thread at a time may use it. */
#pragma once

#include "user/base/error.h"
#include "user/binary/debug_files.h"
#include "user/profile/selection.h"

struct symbolizer;

/* Forks the symbol helper, so it must be called before any other thread is started. SOURCES must
 * outlive the symbolizer. */
struct error *symbolizer_create(const struct debug_sources *sources,
				struct symbolizer **symbolizer);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Forgets each module whose flag in NEEDED, an array by module index, is false. */
void symbolizer_keep(struct symbolizer *symbolizer, const bool *needed);

/* Merges the rows whose stacks differ only in which of a JIT's copies of a function they pass
 * through. Call this before the snapshot's rows are gathered. It also gives the snapshot the table
 * that its names will be put in. HELPER_MEMORY is in bytes. */
void symbolizer_merge(struct symbolizer *symbolizer, const struct modules *modules,
		      struct snapshot *snapshot, size_t helper_memory);

/* Names the frames of the rows in SELECTION, which are the rows of a snapshot that will be shown.
 * What could not be named goes into the selection's notes. The names hold for as long as the
 * selection does. New names and the helper take no more than MEMORY bytes together. */
void symbolizer_name(struct symbolizer *symbolizer, const struct modules *modules,
		     struct selection *selection, size_t memory);
