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

/* Forks, so it must come before any thread. SOURCES must outlive it. */
struct error *symbolizer_create(const struct debug_sources *sources,
				struct symbolizer **symbolizer);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Forgets the modules whose index is not NEEDED. */
void symbolizer_keep(struct symbolizer *symbolizer, const bool *needed);

/* Makes one row of those that a JIT's copies of a function have split. Comes before gathering.
 * The snapshot gets the table that its names will be put in. */
void symbolizer_merge(struct symbolizer *symbolizer, const struct modules *modules,
		      struct snapshot *snapshot, size_t helper_memory);

/* Names the frames of the selected rows. What could not be named goes into the selection's notes.
 * The names hold for as long as the selection does. New names and the helper take no more than
 * MEMORY together. */
void symbolizer_name(struct symbolizer *symbolizer, const struct modules *modules,
		     struct selection *selection, size_t memory);
