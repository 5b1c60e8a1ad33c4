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

/* The labels that reports show in place of frames that are missing. */
#define OTHER_LABEL "[other stacks]"
#define CUT_LABEL "[cut]"
#define NO_CALLER_LABEL "[no caller]"

enum frame_kind { KIND_NATIVE, KIND_INLINE, KIND_RUNTIME };

struct shown_frame {
	uint64_t word; /* the word of the trace that this frame comes from */
	const struct source *source;
	const struct module_name *module; /* or NULL */
	enum frame_kind kind;
	const struct runtime_kind *runtime; /* for KIND_RUNTIME; else NULL */
};

/* A position among the shown frames of a trace. To start, set `trace`, which may be NULL, and leave
 * the rest as zeros. */
struct frame_cursor {
	const struct trace *trace;
	struct trace_cursor at;
	/* The index of the next source within the current word; 0 once that word is done. */
	uint32_t source;
};

/* Stores the next shown frame in FRAME, innermost first. Returns false after the last. */
bool frames_next(const struct names *names, struct frame_cursor *cursor, struct shown_frame *frame);

/* The frame that frames_next() gave last. */
struct shown_frame frames_current(const struct names *names, const struct frame_cursor *cursor);

/* Returns one of the shown frames that WORD stands for. SOURCE is 0 for the innermost, and is less
 * than the `source_count` of the word's struct place. */
struct shown_frame frame_at(const struct names *names, uint64_t word, uint32_t source);

/* Returns the label to show above the outermost frame of TRACE, which may be NULL. Returns NULL for
 * a complete stack that has frames, which needs no label. */
const char *root_label(const struct trace *trace);

/* Returns the frame's function name, shortened unless FULL, or its file and offset if it has no
 * name. The caller frees the text. */
char *frame_label(const struct shown_frame *frame, bool full);
