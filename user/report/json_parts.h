/* What the two files of the JSON report share: json.c writes processes and views, and
 * json_stacks.c the stacks of one view.
 *
 * Small objects are built with jansson, which escapes their text, and are written and released
 * at once. The lists around them are streamed by hand, so the whole report is never in memory. A
 * figure that is not known is null, and text from a target goes through foreign_text(). */
#pragma once

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/report/report.h"

#include <jansson.h>

#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(12))
#define RECENT_WORDS 4096

/* A cache entry with the JSON text for one word of a trace (frames.h). Stacks have most of their
 * words in common, so the text is often reused. */
struct written_word {
	uint64_t word;
	char *text;
};

/* The state for writing one view of one image, which is one process from one exec to the next. */
struct context {
	FILE *stream;
	const struct selection *selection;
	const struct snapshot *snapshot;
	const struct image_snapshot *image;
	enum view_kind view;
	/* A cache of RECENT_WORDS entries, indexed by the hash of the word. */
	struct written_word *recent;
};

/* Writes a value, and releases it. */
static inline void put(FILE *stream, json_t *value, size_t flags)
{
	json_dumpf(value, stream, DUMP_FLAGS | flags);
	json_decref(value);
}

/* Writes an object's members, and leaves it open for more. */
static inline void open_with(FILE *stream, json_t *members)
{
	fputc('{', stream);
	put(stream, members, JSON_EMBED);
}

static inline void set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

static inline json_t *number(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static inline json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

static inline json_t *seconds(uint64_t time)
{
	uint64_t milliseconds = time / MILLISECOND;

	return json_real((double)milliseconds / 1000);
}

static inline json_t *foreign_text(const char *text)
{
	SCOPED char *printable = text ? text_printable(text) : NULL;

	return text ? json_string(printable) : json_null();
}

void json_set_figures(const struct context *context, json_t *object, const struct cost *cost,
		      const struct cost *base);
void json_set_residency(const struct context *context, json_t *object, uint64_t resident_bytes,
			uint64_t swapped_bytes);
void json_set_rates(const struct context *context, json_t *object, double rate,
		    double resident_rate);
json_t *json_of_part(const struct image_snapshot *image, const struct part *part);

/* Writes a view's list of stacks, and its tree, and closes its object. */
void json_put_stacks(struct context *context, const struct selected_view *view,
		     const struct report_style *style);
