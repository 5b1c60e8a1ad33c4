/* One line of JSON per report.
 *
 * jansson builds and escapes each stack, but the lists around them are streamed: a tree of a whole
 * report would be many times the size of the profile. */
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/report/report.h"
#include "user/report/tree.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#define JSON_FORMAT_VERSION 1
#define MAX_PARTS_SHOWN 100
#define RECENT_WORDS 4096
#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(12))

/* Writes a value, and releases it. */
static void put(FILE *stream, json_t *value, size_t flags)
{
	json_dumpf(value, stream, DUMP_FLAGS | flags);
	json_decref(value);
}

/* Writes an object's members, and leaves it open at the start of a last one. */
static void open_with(FILE *stream, json_t *members, const char *last_key)
{
	fputc('{', stream);
	put(stream, members, JSON_EMBED);
	fprintf(stream, ",\"%s\":", last_key);
}

static void set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

static json_t *seconds(uint64_t time)
{
	uint64_t milliseconds = time / MILLISECOND;

	return json_real((double)milliseconds / 1000);
}

static json_t *foreign_text(const char *text)
{
	SCOPED char *printable = text ? text_printable(text) : NULL;

	return text ? json_string(printable) : json_null();
}

static json_t *losses_json(const struct losses *losses)
{
	json_t *object = json_object();

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		set(object, loss_kinds[loss].key, number(losses->counts[loss]));
	return object;
}

static json_t *ratio(uint64_t part, uint64_t whole)
{
	return whole ? json_real((double)part / (double)whole) : json_null();
}

static void set_cost(json_t *object, const struct cost *cost, enum view_kind view)
{
	set(object, "live_bytes", number(cost->live_bytes));
	set(object, "live_count", number(cost->live_count));
	set(object, "total_bytes", number(cost->total_bytes));
	set(object, "total_count", number(cost->total_count));
	set(object, "peak_bytes", number(cost->peak_bytes));
	if (view == VIEW_HEAP)
		set(object, "temporary_count", number(cost->temporary_count));
	set(object, "live_bytes_error", number(margin_of_error(cost->live_variance)));
	set(object, "total_bytes_error", number(margin_of_error(cost->total_variance)));
}

/* The frames of a word of a trace, as they are written. Stacks have most of theirs in common. */
struct written_word {
	uint64_t word;
	char *text;
};

/* What one view of one image is written with. */
struct context {
	FILE *stream;
	const struct snapshot *snapshot;
	const struct image_snapshot *image;
	enum view_kind view;
	struct written_word *recent; /* RECENT_WORDS, by their hashes */
};

/* In a comparison the figures are changes, and both sides come with them. */
static void set_figures(const struct context *context, json_t *object, const struct cost *cost,
			const struct cost *base)
{
	const struct image_facts *facts = &context->image->facts;

	if (context->snapshot->is_comparison) {
		json_t *before = json_object(), *after = json_object();
		struct cost change = cost_since(cost, base);

		set_cost(object, &change, context->view);
		set_cost(before, base, context->view);
		set_cost(after, cost, context->view);
		set(object, "before", before);
		set(object, "after", after);
		return;
	}
	set_cost(object, cost, context->view);
	if (context->view == VIEW_HEAP && context->snapshot->unit_function) {
		set(object, "count_per_unit", ratio(cost->total_count, facts->units));
		set(object, "bytes_per_unit", ratio(cost->total_bytes, facts->units));
	}
	if (context->view == VIEW_HEAP && context->snapshot->timed) {
		set(object, "time_samples", number(cost->time_samples));
		set(object, "time_share", ratio(cost->time_samples, facts->time_samples));
	}
}

static json_t *frame_json(const struct shown_frame *frame)
{
	static const char *const kinds[] = { "native", "inline", "java" };
	const struct module_name *module = frame->module;
	const struct source *source = frame->source;
	json_t *object = json_pack(
		"{s:s?, s:s?, s:s?, s:o, s:s?, s:o, s:s}", "function", source->function, "module",
		module ? module->path : NULL, "build_id", module ? module->build_id : NULL,
		"offset", number_if(module, frame_offset(frame->word)), "file", source->file,
		"line", number_if(source->line, source->line), "kind", kinds[frame->kind]);

	if (!module && frame->kind != KIND_JAVA && frame_tag(frame->word) != FRAME_GROUP)
		set(object, "address", number(frame_offset(frame->word)));
	return object;
}

static void set_trend(json_t *object, const struct timeline *timeline, const struct row *row)
{
	json_t *history = row->history ? json_array() : json_null();

	for (size_t i = 0; row->history && i < timeline->count; i++)
		json_array_append_new(history,
				      number((uint64_t)fmin(row->history->live_bytes[i], 0x1p62)));
	if (row->history)
		json_array_append_new(history, number(row->held_bytes));
	set(object, "verdict", json_string(verdict_key(row->trend.verdict)));
	set(object, "may_be_replacing", json_boolean(row->trend.replacing));
	set(object, "growth_bytes_per_second", json_real(round(row->trend.rate)));
	set(object, "timeline", history);
}

static json_t *timeline_json(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	const struct timeline *timeline = &image->timeline;
	json_t *points = json_array();

	for (uint32_t i = 0; i <= timeline->count; i++) {
		bool is_now = i == timeline->count;
		const struct point *point = is_now ? &image->now : &timeline->points[i];
		uint64_t time = is_now ? image_traced_until(snapshot, image, VIEW_PAGES)
				       : timeline_time(timeline, i);

		json_array_append_new(points, json_pack("{s:o, s:o, s:o, s:o}", "seconds",
							seconds(snapshot_elapsed(snapshot, time)),
							"heap_bytes",
							number_if(image_has_view(image, VIEW_HEAP),
								  point->live_bytes[VIEW_HEAP]),
							"pages_bytes",
							number_if(image_has_view(image, VIEW_PAGES),
								  point->live_bytes[VIEW_PAGES]),
							"rss_bytes", number(point->rss_bytes)));
	}
	return points;
}

static json_t *part_json(const struct image_snapshot *image, const struct part *part)
{
	return json_pack("{s:s, s:o, s:o, s:o}", "kind", memory_kind_key(part->kind), "file",
			 foreign_text(part->file ? part->file->path : NULL), "live_bytes",
			 number(part->reserved_bytes), "resident_bytes",
			 number_if(image->has_residency, part->resident_bytes));
}

static void set_parts(json_t *object, const struct image_snapshot *image, const struct row *row)
{
	const struct part *largest = row->part_count ? row->parts : NULL;
	json_t *parts = json_array();

	for (size_t i = 0; i < MIN(row->part_count, MAX_PARTS_SHOWN); i++)
		json_array_append_new(parts, part_json(image, &row->parts[i]));
	set(object, "resident_bytes", number_if(image->has_residency, row->resident_bytes));
	set(object, "kind", foreign_text(largest ? memory_kind_key(largest->kind) : NULL));
	set(object, "file", foreign_text(largest && largest->file ? largest->file->path : NULL));
	set(object, "part_count", number(row->part_count));
	set(object, "parts", parts);
}

static json_t *blocks_json(const struct image_snapshot *image, const struct row *row)
{
	json_t *blocks = json_array();

	for (uint32_t i = 0; i < row->block_count; i++) {
		const struct listed_block *block = &image->listed[row->first_block + i];

		json_array_append_new(blocks,
				      json_pack("{s:o, s:o}", "address", number(block->address),
						"size", number(block->size)));
	}
	return blocks;
}

static const char *word_text(const struct context *context, uint64_t word)
{
	const struct names *names = context->snapshot->names;
	struct written_word *recent = &context->recent[hash_word(word) % RECENT_WORDS];

	if (recent->text && recent->word == word)
		return recent->text;

	json_t *frames = json_array();

	for (uint32_t i = 0; i < names_find(names, word)->source_count; i++) {
		struct shown_frame frame = frame_at(names, word, i);

		json_array_append_new(frames, frame_json(&frame));
	}
	free(recent->text);
	*recent = (struct written_word){ word, json_dumps(frames, DUMP_FLAGS | JSON_EMBED) };
	json_decref(frames);
	return recent->text ?: "";
}

static void put_row(const struct context *context, const struct row *row)
{
	const struct trace *trace = row->trace;
	const char *cut = trace ? trace_cut_reason(trace) : NULL;
	json_t *object = json_pack("{s:o, s:o, s:b, s:b, s:s?}", "id",
				   json_sprintf("%016" PRIx64, trace ? trace->id : 0), "thread",
				   foreign_text(trace ? trace->thread : NULL), "other", !trace,
				   "complete", trace && !cut, "cut", cut);

	if (trace && trace->owner)
		set(object, "thread_owner",
		    json_string(trace->owner == OWNER_JVM ? "jvm" : "application"));
	if (trace && trace_is_group(trace))
		set(object, "group",
		    json_string(names_find(context->snapshot->names, *trace->frames)
					->sources->function));
	set_figures(context, object, &row->cost, row->base);
	if (!row->base)
		set_trend(object, &context->image->timeline, row);
	if (context->view == VIEW_PAGES)
		set_parts(object, context->image, row);
	else if (context->snapshot->lists_blocks)
		set(object, "blocks", blocks_json(context->image, row));
	open_with(context->stream, object, "frames");
	fputc('[', context->stream);
	for (size_t i = 0; trace && i < trace->depth; i++) {
		fputs(i ? "," : "", context->stream);
		fputs(word_text(context, trace->frames[i]), context->stream);
	}
	fputs("]}", context->stream);
}

static int64_t value_of(const struct row *row, void *context)
{
	return row_value(row, ((const struct context *)context)->snapshot->sort);
}

/* A flat list, as many readers of JSON refuse a nesting as deep as a stack. */
static bool put_branch(const struct branch *branch, void *argument)
{
	static const char *const kinds[] = { "root", "frame", "other", "cut", "end", "small" };
	const struct context *context = argument;

	fputs(branch->depth ? "," : "", context->stream);
	put(context->stream,
	    json_pack("{s:o, s:s, s:o, s:o}", "depth", number(branch->depth), "kind",
		      kinds[branch->kind], "value", json_integer(branch->value), "frame",
		      branch->kind == BRANCH_FRAME ? frame_json(&branch->frame) : json_null()),
	    0);
	return !ferror(context->stream);
}

static json_t *before_tracing_json(const struct image_snapshot *image)
{
	json_t *parts = json_array();

	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
		if (image->before_tracing[kind].reserved_bytes)
			json_array_append_new(parts,
					      part_json(image, &image->before_tracing[kind]));
	return parts;
}

static json_t *view_json(const struct context *context)
{
	const struct snapshot *snapshot = context->snapshot;
	const struct image_snapshot *image = context->image;
	enum view_kind kind = context->view;
	const struct view_snapshot *view = &image->views[kind];
	json_t *object = json_pack(
		"{s:s, s:o, s:o, s:o}", "accuracy",
		accuracy_name(view_accuracy(snapshot, image, kind)), "lost",
		losses_json(&view->losses), "traced_from",
		seconds(snapshot_elapsed(snapshot, image->facts.traced_from[kind])), "traced_until",
		seconds(snapshot_elapsed(snapshot, image_traced_until(snapshot, image, kind))));

	set_figures(context, object, &view->cost, &view->base);
	set(object, "peak_seconds", seconds(snapshot_elapsed(snapshot, view->peak_time)));
	set(object, "growth_bytes_per_second", json_real(round(view->rate)));
	set(object, "complete_bytes", number(view->whole_bytes));
	if (kind == VIEW_HEAP) {
		set(object, "untraced_seconds", seconds(image->facts.untraced));
		set(object, "sample_bytes",
		    number_if(image->facts.sample_bytes, image->facts.sample_bytes));
		set(object, "fast", json_boolean(image->facts.gated));
	} else {
		set(object, "resident_bytes",
		    number_if(image->has_residency, view->resident_bytes));
		set(object, "before_tracing", before_tracing_json(image));
	}
	return object;
}

static void put_view(struct context *context, const struct report_style *style)
{
	const struct view_snapshot *view = &context->image->views[context->view];
	FILE *stream = context->stream;

	if (!image_has_view(context->image, context->view)) {
		fputs("null", stream);
		return;
	}
	open_with(stream, view_json(context), "stacks");
	fputc('[', stream);
	context->recent = NEW_ARRAY(struct written_word, RECENT_WORDS);
	for (size_t i = 0; i < view->row_count && !ferror(stream); i++) {
		fputs(i ? "," : "", stream);
		put_row(context, &view->rows[i]);
	}
	for (size_t i = 0; i < RECENT_WORDS; i++)
		free(context->recent[i].text);
	free(context->recent);
	if (style->tree) {
		fputs("],\"tree\":[", stream);
		tree_walk(&(struct tree){ context->snapshot->names, view->rows, view->row_count,
					  value_of, style->threshold, put_branch, context });
	}
	fputs("]}", stream);
}

static json_t *ending_json(struct ending ending)
{
	switch (ending.reason) {
	case END_NOT_YET:
		return json_null();
	case END_EXIT:
		return json_pack("{s:s, s:i}", "reason", "exit", "status", ending.code);
	case END_SIGNAL:
		return json_pack("{s:s, s:i}", "reason", "signal", "signal", ending.code);
	case END_OOM:
		return json_pack("{s:s, s:i}", "reason", "oom", "signal", ending.code);
	case END_EXEC:
		return json_pack("{s:s}", "reason", "exec");
	default:
		return json_pack("{s:s, s:n}", "reason", "exit", "status");
	}
}

static json_t *account_json(const struct image_snapshot *image)
{
	const struct rss_account *account = &image->account;

	if (!image->has_residency)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "start_bytes",
			 number(account->rss_at_start), "heap_bytes",
			 number_if(image_has_view(image, VIEW_HEAP), account->heap),
			 "allocator_bytes", number(account->allocator), "mappings_bytes",
			 number(account->mappings), "files_bytes", number(account->files),
			 "unexplained_bytes", number(account->unexplained));
}

static void put_image(FILE *stream, const struct snapshot *snapshot,
		      const struct image_snapshot *image, const struct report_style *style)
{
	const struct image_facts *facts = &image->facts;
	struct losses losses = image_losses(image);
	json_t *object = json_pack("{s:i, s:i}", "pid", facts->pid, "image", facts->number);

	set(object, "name", foreign_text(facts->name));
	set(object, "allocators", foreign_text(*facts->allocators ? facts->allocators : NULL));
	set(object, "rss_bytes", number(facts->rss_bytes));
	set(object, "rss_change", account_json(image));
	set(object, "accuracy", json_string(accuracy_name(image_accuracy(snapshot, image))));
	set(object, "lost", losses_json(&losses));
	set(object, "probe_seconds", seconds(facts->probe_time));
	set(object, "ended", ending_json(facts->ending));
	set(object, "service", foreign_text(*facts->service ? facts->service : NULL));
	set(object, "units", number_if(snapshot->unit_function, facts->units));
	set(object, "time_samples", number_if(snapshot->timed, facts->time_samples));
	set(object, "timeline", timeline_json(snapshot, image));
	open_with(stream, object, "heap");
	put_view(&(struct context){ stream, snapshot, image, VIEW_HEAP, NULL }, style);
	fputs(",\"pages\":", stream);
	put_view(&(struct context){ stream, snapshot, image, VIEW_PAGES, NULL }, style);
	fputc('}', stream);
}

void json_write(FILE *stream, const struct snapshot *snapshot, const struct report_style *style)
{
	json_t *notes = json_array();
	struct tm calendar;
	char time[32];

	strftime(time, sizeof(time), "%FT%TZ", gmtime_r(&snapshot->wall_time, &calendar));
	for (size_t i = 0; i < snapshot->note_count; i++)
		json_array_append_new(notes, foreign_text(snapshot->notes[i]));
	open_with(stream,
		  json_pack("{s:i, s:b, s:s, s:o, s:o, s:o, s:o}", "version", JSON_FORMAT_VERSION,
			    "final", snapshot->final, "time", time, "elapsed_seconds",
			    seconds(snapshot_elapsed(snapshot, snapshot->taken)), "lost",
			    losses_json(&snapshot->losses), "own_memory_bytes",
			    number(snapshot->own_memory), "notes", notes),
		  "processes");
	fputc('[', stream);
	for (size_t i = 0; i < snapshot->image_count; i++) {
		fputs(i ? "," : "", stream);
		put_image(stream, snapshot, &snapshot->images[i], style);
	}
	fputs("]}\n", stream);
}
