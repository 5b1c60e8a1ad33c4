/* The HTML report: the files of html/, and in them the figures as JSON, which html/model.js reads.
 *
 * Stacks are lists of numbers, and are streamed. They refer to places, which come last, each once.
 */
#include "user/base/clock.h"
#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/base/units.h"
#include "user/report/origin.h"
#include "user/report/remarks.h"
#include "user/report/report.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#define DATA_MARK "@DATA@"

/* What html/assemble makes. */
extern const char html_template[];

struct writer {
	FILE *stream;
	const struct selection *selection;
	bool full;
	struct hash_table places;
};

/* Only a < can end a script element, or open a comment in it. JSON has them only in strings. */
static int put_escaped(const char *bytes, size_t size, void *stream)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '<')
			fputs("\\u003c", stream);
		else
			fputc_unlocked(bytes[i], stream);
	}
	return 0;
}

/* Writes a value, and releases it. */
static void put(FILE *stream, json_t *value, size_t flags)
{
	json_dump_callback(value, put_escaped, stream,
			   JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(16) | flags);
	json_decref(value);
}

/* Writes an object's members, and leaves it open for more. */
static void open_with(FILE *stream, json_t *members)
{
	fputc('{', stream);
	put(stream, members, JSON_EMBED);
}

/* There are millions, and printf would take most of the time. */
static void put_number(FILE *stream, bool is_first, uint64_t number)
{
	char text[24], *end = text + sizeof(text), *digit = end;

	do
		*--digit = (char)('0' + number % 10);
	while (number /= 10);
	if (!is_first)
		*--digit = ',';
	fwrite_unlocked(digit, 1, end - digit, stream);
}

static json_t *number(uint64_t value)
{
	return json_real((double)value);
}

static json_t *foreign_text(const char *text)
{
	SCOPED char *printable = text_printable(text ?: "");

	return json_string(printable);
}

/* Takes over TEXT. */
static json_t *own_text(char *text)
{
	SCOPED char *taken = text;

	return foreign_text(taken);
}

static void put_figures(FILE *stream, const struct cost *cost, uint64_t resident_bytes)
{
	const uint64_t figures[] = {
		cost->live_bytes,
		cost->live_count,
		cost->peak_bytes,
		cost->total_bytes,
		cost->total_count,
		cost->temporary_count,
		cost->time_samples,
		resident_bytes,
		margin_of_error(cost->live_variance),
		margin_of_error(cost->total_variance),
	};

	fputc('[', stream);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		put_number(stream, !i, figures[i]);
	fputc(']', stream);
}

static json_t *resident_rate_json(const struct view_snapshot *view, double rate)
{
	return view->has_resident_rates ? json_real(rate) : json_null();
}

static void put_stack(struct writer *writer, const struct timeline *timeline,
		      const struct view_snapshot *view, const struct row *row)
{
	const struct trace *trace = row->trace;
	FILE *stream = writer->stream;

	fputc('[', stream);
	put_figures(stream, &row->cost, row->resident_bytes);
	fputs(",[", stream);
	for_each_frame(at, trace)
		put_number(stream, at.count == 1, hash_table_add(&writer->places, at.frame));
	fputs("],[", stream);
	for (size_t i = 0; row->history && i < timeline->count; i++)
		put_number(stream, !i, (uint64_t)fmin(row->history->live_bytes[i], 0x1p62));
	if (row->history)
		put_number(stream, false, row->held_bytes);
	fputs("],", stream);
	put(stream,
	    json_pack("[i, i, I, o, s, s, o, o, o]", row->trend.verdict, row->trend.replacing,
		      (json_int_t)fmax(fmin(round(row->trend.rate), MAX_FIGURE), -MAX_FIGURE),
		      foreign_text(trace ? trace->thread : NULL), root_label(trace) ?: "",
		      (trace ? trace_cut_reason(trace) : NULL) ?: "", own_text(remark_parts(row)),
		      own_text(remark_pool(row)),
		      resident_rate_json(view, row->trend.resident_rate)),
	    JSON_EMBED);
	fputc(']', stream);
}

static json_t *points_json(const struct snapshot *snapshot, const struct image_snapshot *image,
			   enum view_kind view)
{
	const struct timeline *timeline = &image->timeline;
	uint64_t end = image_traced_until(snapshot, image, view);
	json_t *points = json_array();

	for (uint32_t i = 0; i <= timeline->count; i++) {
		bool is_now = i == timeline->count;
		const struct point *point = is_now ? &image->now : &timeline->points[i];
		uint64_t time = is_now ? end : MIN(timeline_time(timeline, i), end);

		json_array_append_new(points,
				      json_pack("{s:f, s:o, s:o, s:o}", "seconds",
						in_seconds(image_time_into(snapshot, image, time)),
						"live", number(point->live_bytes[view]), "high",
						number(point->high_bytes[view]), "rss",
						number(point->rss_bytes)));
	}
	return points;
}

static json_t *older_json(const struct image_snapshot *image, enum view_kind view)
{
	json_t *parts = json_array();

	for (enum memory_kind kind = 0; view_types[view].has_parts && kind < MEMORY_KIND_COUNT;
	     kind++)
		if (image->before_tracing[kind].reserved_bytes)
			json_array_append_new(
				parts,
				json_pack("[s, o]", memory_kinds[kind].words,
					  number(image->before_tracing[kind].reserved_bytes)));
	return parts;
}

static void put_view(struct writer *writer, const struct selected_image *selected,
		     enum view_kind kind)
{
	const struct image_snapshot *image = selected->image;
	const struct snapshot *snapshot = writer->selection->snapshot;
	const struct view_snapshot *view = &image->views[kind];
	FILE *stream = writer->stream;

	fprintf(stream, ",\"%s\":", view_types[kind].key);
	open_with(stream,
		  json_pack("{s:s, s:o, s:f, s:o, s:f, s:o, s:o, s:o, s:o, s:o}", "accuracy",
			    accuracy_names[view_accuracy(snapshot, image, kind)], "remark",
			    own_text(remark_accuracy(snapshot, image, kind)), "rate",
			    view_is_moving(writer->selection, selected, kind) ? view->rate : 0,
			    "residentRate", resident_rate_json(view, view->resident_rate),
			    "peakSeconds",
			    in_seconds(image_time_into(snapshot, image, view->peak_time)),
			    "wholeBytes", number(view->whole_bytes), "runtime",
			    json_pack("[s, o]", runtime_kinds[view->runtime].name,
				      number(view->runtime_bytes)),
			    "filtered", number(selected->views[kind].filtered.count), "points",
			    points_json(snapshot, image, kind), "older", older_json(image, kind)));
	fputs(",\"figures\":", stream);
	put_figures(stream, &view->cost, view->resident_bytes);
	fputs(",\"folded\":", stream);
	put_figures(stream, &view->folded.cost, 0);
	fputs(",\"stacks\":[", stream);
	for (size_t i = 0; i < selected->views[kind].row_count && !ferror(stream); i++) {
		fputs(i ? ",\n" : "\n", stream);
		put_stack(writer, &image->timeline, view, selected->views[kind].rows[i]);
	}
	fputs("]}", stream);
}

static json_t *account_json(const struct image_snapshot *image)
{
	if (!image->has_residency)
		return json_null();
	return json_pack("{s:o, s:o, s:I, s:o}", "start", number(image->account.start.rss_bytes),
			 "terms", own_text(remark_rss_terms(image)), "swap",
			 (json_int_t)image->account.swap, "age", own_text(remark_scan_age(image)));
}

static void put_image(struct writer *writer, const struct selected_image *selected)
{
	const struct image_snapshot *image = selected->image;
	const struct snapshot *snapshot = writer->selection->snapshot;
	const struct image_facts *facts = &image->facts;
	struct figure duration = format_time(image_duration(snapshot, image));

	open_with(
		writer->stream,
		json_pack("{s:i, s:o, s:o, s:o, s:o, s:b, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:i}",
			  "pid", facts->pid, "name", foreign_text(facts->name), "service",
			  foreign_text(facts->service), "allocators",
			  foreign_text(facts->allocators), "ending",
			  own_text(remark_ending(facts->ending)), "fromStart", facts->from_start,
			  "duration", duration.text, "rss", number(facts->size.rss_bytes),
			  "account", account_json(image), "units", number(facts->units),
			  "timeSamples", number(facts->time_samples), "probeCost",
			  own_text(remark_probe_cost(snapshot, image)), "unprobed",
			  own_text(remark_unprobed_growth(image)), "leadingView",
			  image_leading_view(image)));
	for_each_view(view)
		if (image_has_view(image, view))
			put_view(writer, selected, view);
	fputc('}', writer->stream);
}

/* Its frames, innermost first. */
static json_t *place_json(const struct writer *writer, uint64_t word)
{
	const struct names *names = writer->selection->snapshot->names;
	json_t *frames = json_array();

	for (uint32_t i = 0; i < names_find(names, word)->source_count; i++) {
		struct shown_frame frame = frame_at(names, word, i);
		const struct source *source = frame.source;
		SCOPED char *label = frame_label(&frame, writer->full);
		bool is_shortened = source->function && strcmp(label, source->function) != 0;

		json_array_append_new(
			frames,
			json_pack("[o, o, o, I, o, i, i, b, s*]", foreign_text(label),
				  foreign_text(is_shortened ? source->function : NULL),
				  foreign_text(source->file), (json_int_t)source->line,
				  foreign_text(frame.module ? path_name(frame.module->path) : NULL),
				  frame.kind, frame_origin(&frame), source->function != NULL,
				  frame.runtime ? frame.runtime->language : NULL));
	}
	return frames;
}

/* If a stack that grows has gone ahead of a larger one, the table opens ordered by verdict. */
static enum sort_key table_order(const struct selection *selection)
{
	for_each_selected_image(selected, selection) {
		enum view_kind kind = image_main_view(selected->image);
		const struct selected_view *view = &selected->views[kind];

		for_each_selected_row(row, view)
			if (selection->sort == SORT_LIVE && !view_types[kind].is_reserved &&
			    row->cost.live_bytes > view->rows[0]->cost.live_bytes)
				return SORT_GROWTH;
	}
	return selection->sort;
}

static json_t *view_type_json(const struct view_type *type)
{
	return json_pack("{s:s, s:s, s:s, s:s, s:b, s:b, s:b, s:b, s:b}", "key", type->key, "title",
			 type->title, "description", type->description, "item", type->item,
			 "fromAllocator", type->from_allocator, "hasBlocks", type->has_blocks,
			 "hasResidentBytes", type->has_resident_bytes, "isReserved",
			 type->is_reserved, "hasParts", type->has_parts);
}

static json_t *head_json(const struct selection *selection)
{
	const struct snapshot *snapshot = selection->snapshot;
	SCOPED char *left_out = remark_left_out(snapshot);
	json_t *notes = json_array(), *types = json_array();

	for_each_view(view)
		json_array_append_new(types, view_type_json(&view_types[view]));
	if (left_out)
		json_array_append_new(notes, json_string(left_out));
	for (size_t i = 0; i < selection->note_count; i++)
		json_array_append_new(notes, foreign_text(selection->notes[i]));
	return json_pack("{s:I, s:s, s:o, s:b, s:o, s:o}", "time", (json_int_t)snapshot->wall_time,
			 "sort", sort_keys[table_order(selection)].word, "unitFunction",
			 foreign_text(snapshot->unit_function), "timed", snapshot->timed, "notes",
			 notes, "viewTypes", types);
}

void html_write(FILE *stream, const struct selection *selection, const struct report_style *style)
{
	struct writer writer = { .stream = stream, .selection = selection, .full = style->full };
	const char *mark = strstr(html_template, DATA_MARK);

	fwrite(html_template, 1, mark - html_template, stream);
	open_with(stream, head_json(selection));
	fputs(",\"processes\":[", stream);
	for (size_t i = 0; i < selection->image_count; i++) {
		fputs(i ? ",\n" : "\n", stream);
		put_image(&writer, &selection->images[i]);
	}
	fputs("],\"places\":[", stream);
	for (size_t i = 0; i < writer.places.count && !ferror(stream); i++) {
		fputs(i ? ",\n" : "\n", stream);
		put(stream, place_json(&writer, writer.places.keys[i]), 0);
	}
	fputs("]}", stream);
	fputs(mark + strlen(DATA_MARK), stream);
	hash_table_clear(&writer.places);
}
