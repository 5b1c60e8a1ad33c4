/* The names of frames: for each, its function, file and line, and the functions inlined into it.
 *
 * A frame is only a number, and looking it up is slow, so the answers are kept here for the reports
 * to read. There is one copy of each text, so equal names have equal addresses, and every text is
 * safe to print. Once the table's budget is used up it takes no more, and further frames have no
 * names. */
#pragma once

#include "user/base/memory.h"

/* A file that holds code; or the generated code of one process, where offsets are addresses. */
struct module_name {
	const char *path;
	const char *build_id; /* in hexadecimal; or NULL */
	bool generated;
};

/* A function, and the line in it where the call was made. What is unknown is NULL or 0. */
struct source {
	const char *function;
	const char *file;
	uint32_t line;
};

/* Between the names of functions that were folded into one, where any of them may be meant. */
#define FOLDED_SEPARATOR " or "

enum naming { UNNAMED, NAMED_FUNCTION, NAMED_WITH_LINES };

/* One frame of a trace: a function, and before it those that were inlined into it. */
struct place {
	uint64_t frame;
	uint32_t source_count;	 /* at least 1 */
	enum naming stage;	 /* what has been asked, answered or not */
	struct source sources[]; /* innermost first */
};

/* The one frame of a row that sums a group of stacks. PLACE names it, and must outlive it. */
uint64_t group_frame(const struct place *place);

struct names;

struct names *names_create(size_t budget);
void names_destroy(struct names *names);

/* NAME must outlive the names. */
void names_put_module(struct names *names, uint32_t index, const struct module_name *name);

/* NULL for code that no file holds. */
const struct module_name *names_module(const struct names *names, uint64_t frame);

/* Of a frame that was never put, nothing is known: it has one empty source. */
const struct place *names_find(const struct names *names, uint64_t frame);

/* Copies PLACE with its text, over any earlier one of its frame. False if the budget is used up. */
bool names_put(struct names *names, const struct place *place);

void names_reach_stage(struct names *names, uint64_t frame, enum naming stage);

/* Forgets the modules whose index is not NEEDED, and their frames. */
void names_keep(struct names *names, const bool *needed);

size_t names_size(const struct names *names);

/* Sets the budget to BYTES more than is in use. */
void names_allow(struct names *names, size_t bytes);

/* Forgets every frame. */
void names_clear(struct names *names);
