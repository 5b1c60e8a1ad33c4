#include "user/profile/frame_counts.h"

#include "user/base/hash.h"
#include "user/profile/names.h"

#include <libiberty/hashtab.h>

struct counted_frame {
	uint64_t frame; /* first, so that a bare frame serves as a key */
	size_t count;
	size_t *tally; /* or NULL */
};

#define RECENT_FRAMES 8192

struct frame_counts {
	htab_t table;
	/* By hash. A new stack has most of its frames in common with the last few, and a look here
	 * costs a fraction of one in the table. */
	struct counted_frame *recent[RECENT_FRAMES];
	struct budget budget;
};

#define COUNTED_FRAME_BYTES (footprint(sizeof(struct counted_frame)) + SLOT_BYTES)

struct frame_counts *frame_counts_create(struct pool *pool)
{
	struct frame_counts *counts = NEW(struct frame_counts);

	counts->table = htab_create(256, hash_leading_word, same_leading_word, free);
	counts->budget = budget_in(pool);
	return counts;
}

void frame_counts_destroy(struct frame_counts *counts)
{
	htab_delete(counts->table);
	free(counts);
}

static struct counted_frame **recent_for(struct frame_counts *counts, uint64_t frame)
{
	return &counts->recent[hash_word(frame) % RECENT_FRAMES];
}

/* Adds the frame if it is new. */
static struct counted_frame *find(struct frame_counts *counts, uint64_t frame)
{
	struct counted_frame **recent = recent_for(counts, frame);

	if (*recent && (*recent)->frame == frame)
		return *recent;

	void **slot = htab_find_slot(counts->table, &frame, INSERT);

	if (!*slot) {
		*slot = xmemdup(&(struct counted_frame){ .frame = frame }, sizeof(**recent),
				sizeof(**recent));
		budget_charge(&counts->budget, COUNTED_FRAME_BYTES);
	}
	return *recent = *slot;
}

void frame_counts_add(struct frame_counts *counts, const struct trace *trace, size_t *tally)
{
	for_each_frame(at, trace) {
		struct counted_frame *counted = find(counts, at.frame);

		counted->count++;
		if (!counted->tally) {
			counted->tally = tally;
			++*tally;
		}
	}
}

void frame_counts_remove(struct frame_counts *counts, const struct trace *trace)
{
	for_each_frame(at, trace) {
		struct counted_frame *counted = find(counts, at.frame);

		if (--counted->count)
			continue;
		if (counted->tally)
			--*counted->tally;
		*recent_for(counts, at.frame) = NULL;
		htab_remove_elt(counts->table, &at.frame);
		budget_refund(&counts->budget, COUNTED_FRAME_BYTES);
	}
}

/* Returns whether there are more to find. */
static int disown(void **slot, void *context)
{
	struct counted_frame *counted = *slot;
	size_t *tally = context;

	if (counted->tally == tally) {
		counted->tally = NULL;
		--*tally;
	}
	return *tally != 0;
}

void frame_counts_disown(struct frame_counts *counts, size_t *tally)
{
	if (*tally)
		htab_traverse(counts->table, disown, tally);
}

size_t frame_counts_size(const struct frame_counts *counts)
{
	return htab_elements(counts->table);
}

struct visitor {
	void (*visit)(void *context, uint64_t frame);
	void *context;
};

static int visit_slot(void **slot, void *context)
{
	const struct visitor *visitor = context;

	visitor->visit(visitor->context, ((const struct counted_frame *)*slot)->frame);
	return true;
}

void frame_counts_visit(struct frame_counts *counts, void (*visit)(void *context, uint64_t frame),
			void *context)
{
	htab_traverse(counts->table, visit_slot, &(struct visitor){ visit, context });
}
