/* One line of JSON per report.
 *
 * jansson builds and escapes each stack, but the lists around them are streamed: a tree of a whole
 * report would be many times the size of the profile. */
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/report/report.h"

#include <inttypes.h>
#include <jansson.h>

#define JSON_FORMAT_VERSION 1
#define MAX_PARTS_SHOWN 100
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

static void set_cost(json_t *object, const struct cost *cost)
{
	set(object, "live_bytes", number(cost->live_bytes));
	set(object, "live_count", number(cost->live_count));
	set(object, "total_bytes", number(cost->total_bytes));
	set(object, "total_count", number(cost->total_count));
}

static void put_frames(FILE *stream, const struct names *names, uint64_t frame)
{
	const struct place *place = names_find(names, frame);
	const struct module_name *module = names_module(names, frame);
	bool is_java = frame_tag(frame) == FRAME_JAVA;

	for (uint32_t i = 0; i < place->source_count; i++) {
		const struct source *source = &place->sources[i];
		json_t *object =
			json_pack("{s:s?, s:s?, s:s?, s:o, s:s?, s:o, s:s}", "function",
				  source->function, "module", module ? module->path : NULL,
				  "build_id", module ? module->build_id : NULL, "offset",
				  number_if(module, frame_offset(frame)), "file", source->file,
				  "line", number_if(source->line, source->line), "kind",
				  is_java			? "java"
				  : i + 1 < place->source_count ? "inline"
								: "native");

		if (!module && !is_java)
			set(object, "address", number(frame_offset(frame)));
		fputs(i ? "," : "", stream);
		put(stream, object, 0);
	}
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

static void put_row(FILE *stream, const struct snapshot *snapshot,
		    const struct image_snapshot *image, enum view_kind view, const struct row *row)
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
	set_cost(object, &row->cost);
	if (view == VIEW_PAGES)
		set_parts(object, image, row);
	else if (snapshot->lists_blocks)
		set(object, "blocks", blocks_json(image, row));
	open_with(stream, object, "frames");
	fputc('[', stream);
	for (size_t i = 0; trace && i < trace->depth; i++) {
		fputs(i ? "," : "", stream);
		put_frames(stream, snapshot->names, trace->frames[i]);
	}
	fputs("]}", stream);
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

static void put_view(FILE *stream, const struct snapshot *snapshot,
		     const struct image_snapshot *image, enum view_kind kind)
{
	const struct view_snapshot *view = &image->views[kind];

	if (!image_has_view(image, kind)) {
		fputs("null", stream);
		return;
	}

	json_t *object = json_pack(
		"{s:s, s:o, s:o, s:o}", "accuracy",
		accuracy_name(view_accuracy(snapshot, image, kind)), "lost",
		losses_json(&view->losses), "traced_from",
		seconds(snapshot_elapsed(snapshot, image->facts.traced_from[kind])), "traced_until",
		seconds(snapshot_elapsed(snapshot, image_traced_until(snapshot, image))));

	set_cost(object, &view->cost);
	set(object, "peak_bytes", number(view->peak_bytes));
	set(object, "complete_bytes", number(view->whole_bytes));
	if (kind == VIEW_HEAP)
		set(object, "untraced_seconds", seconds(image->facts.untraced));
	if (kind == VIEW_PAGES) {
		set(object, "resident_bytes",
		    number_if(image->has_residency, view->resident_bytes));
		set(object, "before_tracing", before_tracing_json(image));
	}
	open_with(stream, object, "stacks");
	fputc('[', stream);
	for (size_t i = 0; i < view->row_count && !ferror(stream); i++) {
		fputs(i ? "," : "", stream);
		put_row(stream, snapshot, image, kind, &view->rows[i]);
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
		      const struct image_snapshot *image)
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
	open_with(stream, object, "heap");
	put_view(stream, snapshot, image, VIEW_HEAP);
	fputs(",\"pages\":", stream);
	put_view(stream, snapshot, image, VIEW_PAGES);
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
		put_image(stream, snapshot, &snapshot->images[i]);
	}
	fputs("]}\n", stream);
}
