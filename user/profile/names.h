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

/* Separates the names of functions that the linker merged because their code is identical. A frame
 * in that code may belong to any of them. */
#define FOLDED_SEPARATOR " or "

enum naming { UNNAMED, NAMED_FUNCTION, NAMED_WITH_LINES };

/* One frame of a trace: a function, and before it those that were inlined into it. */
struct place {
	uint64_t frame;
	uint32_t source_count; /* at least 1 */
	/* How much has been looked up for this frame, whether or not it was found. */
	enum naming stage;
	struct source sources[]; /* innermost first */
};

/* Returns the single frame of a row that sums a group of stacks (--group). PLACE gives the frame
 * its name, and must outlive every use of the frame. */
uint64_t group_frame(const struct place *place);

struct names;

struct names *names_create(size_t budget);
void names_destroy(struct names *names);

/* Records the name of the module with this INDEX. NAME is not copied, and must outlive the
 * table. */
void names_put_module(struct names *names, uint32_t index, const struct module_name *name);

/* Returns the module that FRAME is in, or NULL for code that no file holds. */
const struct module_name *names_module(const struct names *names, uint64_t frame);

/* Returns what is known of FRAME. For a frame that was never put, the result has one empty
 * source. */
const struct place *names_find(const struct names *names, uint64_t frame);

/* Copies PLACE and its texts into the table, replacing any earlier entry for the same frame.
 * Returns false if the budget is used up. */
bool names_put(struct names *names, const struct place *place);

/* Records that FRAME has been looked up as far as STAGE, so that it is not looked up again. */
void names_reach_stage(struct names *names, uint64_t frame, enum naming stage);

/* Forgets each module for which NEEDED[index] is false, and the frames in those modules. */
void names_keep(struct names *names, const bool *needed);

size_t names_size(const struct names *names);

/* Sets the budget to BYTES more than is in use. */
void names_allow(struct names *names, size_t bytes);

/* Forgets every frame. */
void names_clear(struct names *names);
