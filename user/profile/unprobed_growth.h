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
	SOURCE_PROGRAM,	     /* code that has its symbols, and no allocator among them */
	SOURCE_RUNTIME,	     /* a language's own heap */
	SOURCE_HIDDEN,	     /* code with a copy of a known allocator that has no probes */
	SOURCE_OPAQUE,	     /* code that may have any allocator, for all that can be told */
	SOURCE_PROBED,	     /* a probed allocator, all of whose blocks there should be seen */
	SOURCE_PROBED_OLDER, /* the same, where blocks older than the trace may be filling */
	SOURCE_KIND_COUNT,
};

struct memory_source {
	enum source_kind kind;
	const char *allocator; /* or NULL */
	const char *path;      /* of the code; or NULL */
};

/* Tells whose memory the mappings of TRACE are. Without a trace, it is asked about the anonymous
 * memory that has no stack. It is asked only when there is growth to explain. */
typedef struct memory_source source_finder(void *context, const struct trace *trace);

/* For an image whose rows have their parts. If there is such growth, this notes it in the heap
 * view, and counts it as a gap in the probes' cover. */
void unprobed_judge(const struct snapshot *snapshot, struct image_snapshot *image,
		    source_finder *find, void *context);
