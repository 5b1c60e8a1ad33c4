#include "user/profile/frame_counts.h"

void frame_counts_add(frame_counts *counts, const struct trace *trace, size_t *tally)
{
	for_each_frame(at, trace) {
		struct counted_frame *counted = MAP_ADD(counts, at.frame);

		counted->count++;
		if (!counted->tally) {
			counted->tally = tally;
			++*tally;
		}
	}
}

void frame_counts_remove(frame_counts *counts, const struct trace *trace)
{
	for_each_frame(at, trace) {
		struct counted_frame *counted = MAP_FIND(counts, at.frame);

		if (--counted->count)
			continue;
		if (counted->tally)
			--*counted->tally;
		hash_table_remove(&counts->table, at.frame);
	}
}

void frame_counts_disown(frame_counts *counts, size_t *tally)
{
	for (struct counted_frame *counted = counts->values; *tally; counted++) {
		if (counted->tally == tally) {
			counted->tally = NULL;
			--*tally;
		}
	}
}
