#include "user/ingest/pool_rows.h"

#include "user/report/origin.h"

/* A pool's pieces are no smaller than this. What is smaller is its bookkeeping. */
#define MIN_PIECE_BYTES 1000

/* A name alone is weak evidence, so it must also be the allocator's caller, and take whole pages.
 */
#define MIN_GUESSED_PIECE_BYTES 4000

#define RECENT_FRAMES 4096

/* What one frame of a trace tells, with the calls that were inlined into it. */
struct clue {
	uint64_t frame;
	const struct pool_kind *pool;
	bool bypasses_pool;
	/* What its innermost function is, leaving out the C and C++ libraries and wrappers of
	 * malloc. */
	enum caller { NO_CALLER, CALLER_IS_POOL, CALLER_IS_OTHER } caller;
};

struct marker {
	const struct names *names;
	struct clue recent[RECENT_FRAMES];
};

static enum caller caller_named(const char *function)
{
	if (function_sounds_like_pool(function))
		return CALLER_IS_POOL;
	return function_sounds_like_allocator(function) ? NO_CALLER : CALLER_IS_OTHER;
}

static const struct clue *clue_of(struct marker *marker, uint64_t word)
{
	struct clue *clue = &marker->recent[hash_word(word) % RECENT_FRAMES];

	if (clue->frame == word)
		return clue;
	*clue = (struct clue){ .frame = word };
	for (uint32_t i = 0; i < names_find(marker->names, word)->source_count; i++) {
		struct shown_frame frame = frame_at(marker->names, word, i);
		SCOPED char *function = frame.source->function ? frame_label(&frame, false) : NULL;

		if (!clue->caller && frame_origin(&frame) != ORIGIN_RUNTIME)
			clue->caller = caller_named(function ?: "");
		if (!function)
			continue;
		clue->pool = clue->pool ?: pool_kind_of_function(function);
		clue->bypasses_pool |= function_bypasses_pool(function);
	}
	return clue;
}

static const struct pool_kind *pool_of(struct marker *marker, const struct sources *sources,
				       const struct row *row, enum view_kind view)
{
	uint64_t piece = row->cost.total_bytes / MAX(row->cost.total_count, 1);
	enum memory_kind kind = row->part_count ? row->parts->kind : MEMORY_ANONYMOUS;
	const struct pool_kind *named = NULL;
	enum caller caller = NO_CALLER;

	/* A stack of blocks is the program's, even if a sample of time in the allocator brought it.
	 */
	if (kind == MEMORY_ALLOCATOR ||
	    (row->trace->requester == REQUESTER_ALLOCATOR && !view_types[view].from_allocator))
		return probed_pool;
	if (kind != MEMORY_ANONYMOUS || piece < MIN_PIECE_BYTES)
		return NULL;
	for_each_frame(at, row->trace) {
		const struct clue *clue = clue_of(marker, at.frame);

		if (clue->bypasses_pool)
			return NULL;
		named = named ?: clue->pool;
		caller = caller ?: clue->caller;
	}
	if (!named && view == VIEW_PAGES)
		named = sources_find_pool(sources, row->trace);
	if (!named && caller == CALLER_IS_POOL && piece >= MIN_GUESSED_PIECE_BYTES)
		return unknown_pool;
	return named;
}

void pool_rows_mark(struct selection *selection, const struct modules *modules,
		    struct fingerprints *fingerprints)
{
	SCOPED struct marker *marker = NEW(struct marker);

	marker->names = selection->snapshot->names;
	for_each_selected_image(selected, selection) {
		struct sources sources = { selected->image, modules, fingerprints, .mapped = NULL };

		for (enum view_kind view = 0; view < VIEW_COUNT; view++)
			for_each_selected_row(row, &selected->views[view])
				if (row->trace && !trace_is_group(row->trace))
					row->pool = pool_of(marker, &sources, row, view);
	}
}
