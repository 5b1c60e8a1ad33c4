/* Deciding whether memory grows that no probed allocator explains.
 *
 * An allocator that is stripped or inlined has no probes, so its blocks are missing from the heap
 * view while RSS grows. Its memory looks like any other that a program maps for itself, and such
 * memory is no fault of the heap view's. So the growth is shared out by the code that mapped it,
 * and each share needs evidence of its own before it counts:
 *
 *   any share           the heap view is empty
 *   SOURCE_HIDDEN       none: the code is known to have an allocator without probes
 *   SOURCE_OPAQUE       it is several times the heap
 *   SOURCE_PROBED       it is far more than the calls that were seen can have used
 *
 * The other shares never count beside a heap that has blocks. Beside one that has none, so does
 * growth of any other kind, such as stacks and files. */
#pragma once

#include "user/profile/snapshot.h"

/* Whose memory a mapping is. */
enum source_kind {
	SOURCE_PROGRAM, /* mapped by code that has symbols, none of which is an allocator's */
	SOURCE_RUNTIME, /* a language's own heap */
	SOURCE_HIDDEN,	/* code with a copy of a known allocator that has no probes */
	SOURCE_OPAQUE,	/* mapped by code of which too little is known to rule out an allocator */
	SOURCE_PROBED,	/* a probed allocator, all of whose blocks there should be seen */
	/* A probed allocator, where blocks older than the trace may be becoming resident. */
	SOURCE_PROBED_OLDER,
	SOURCE_KIND_COUNT,
};

struct memory_source {
	enum source_kind kind;
	const char *allocator; /* or NULL */
	const char *path;      /* the file of the code that made the mapping; or NULL */
};

/* Tells whose memory the mappings made by TRACE are. A TRACE of NULL asks about the anonymous
 * memory that has no stack. The function is called only when there is growth to explain. */
typedef struct memory_source source_finder(void *context, const struct trace *trace);

/* Looks for such growth in IMAGE, which is one process of the snapshot, after gather.h has given
 * its rows their parts. If there is any, this notes it in the heap view, and counts it as a gap in
 * the probes' cover. */
void unprobed_judge(const struct snapshot *snapshot, struct image_snapshot *image,
		    source_finder *find, void *context);
