/* The frames of a stack as reports show them.
 *
 * A trace holds one 64-bit word for each call on the real stack. The compiler may have inlined
 * other calls at that address, and a report shows each of those as a frame of its own. So one
 * word stands for one or more shown frames, innermost first. This file walks them and gives each
 * its label. A shown frame borrows its text from the snapshot's names. */
#pragma once

#include "user/profile/names.h"
#include "user/profile/runtime_table.h"
#include "user/profile/trace.h"

/* What stands in the place of frames. */
#define OTHER_LABEL "[other stacks]"
#define CUT_LABEL "[cut]"
#define NO_CALLER_LABEL "[no caller]"

enum frame_kind { KIND_NATIVE, KIND_INLINE, KIND_RUNTIME };

struct shown_frame {
	uint64_t word; /* of the trace */
	const struct source *source;
	const struct module_name *module; /* or NULL */
	enum frame_kind kind;
	const struct runtime_kind *runtime; /* for KIND_RUNTIME; else NULL */
};

/* Starts as its trace, which may be NULL, and zeros. */
struct frame_cursor {
	const struct trace *trace;
	struct trace_cursor at;
	uint32_t source; /* the next of the word that it is at; 0 once that is done */
};

/* Innermost first. False after the last. */
bool frames_next(const struct names *names, struct frame_cursor *cursor, struct shown_frame *frame);

/* The frame that frames_next() gave last. */
struct shown_frame frames_current(const struct names *names, const struct frame_cursor *cursor);

/* The frames that one word of a trace stands for: from 0, the innermost, to its place's count. */
struct shown_frame frame_at(const struct names *names, uint64_t word, uint32_t source);

/* What stands above the outermost frame of TRACE, which may be NULL. For a whole stack that has
 * frames it is NULL. */
const char *root_label(const struct trace *trace);

/* Its function, shortened unless FULL; or else its file and offset. To be freed. */
char *frame_label(const struct shown_frame *frame, bool full);
