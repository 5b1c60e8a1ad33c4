/* The stacks of one view, in the JSON report. */
#include "user/report/json_parts.h"
#include "user/report/tree.h"

#include <inttypes.h>
#include <math.h>

#define MAX_PARTS_SHOWN 100

static json_t *ratio(uint64_t part, uint64_t whole)
{
	return whole ? json_real((double)part / (double)whole) : json_null();
}

/* Returns OBJECT. */
static json_t *set_cost(json_t *object, const struct cost *cost, enum view_kind view)
{
	set(object, "live_bytes", number(cost->live_bytes));
	set(object, "live_count", number(cost->live_count));
	set(object, "total_bytes", number(cost->total_bytes));
	set(object, "total_count", number(cost->total_count));
	set(object, "peak_bytes", number(cost->peak_bytes));
	if (view_types[view].has_blocks)
		set(object, "temporary_count", number(cost->temporary_count));
	set(object, "live_bytes_error", number(margin_of_error(cost->live_variance)));
	set(object, "total_bytes_error", number(margin_of_error(cost->total_variance)));
	return object;
}

/* In a comparison the figures are changes, and both sides come with them. */
void json_set_figures(const struct context *context, json_t *object, const struct cost *cost,
		      const struct cost *base)
{
	const struct image_facts *facts = &context->image->facts;

	if (context->snapshot->is_comparison) {
		struct cost change = cost_since(cost, base);

		set_cost(object, &change, context->view);
		set(object, "before", set_cost(json_object(), base, context->view));
		set(object, "after", set_cost(json_object(), cost, context->view));
		return;
	}
	set_cost(object, cost, context->view);
	if (view_types[context->view].from_allocator && context->snapshot->unit_function) {
		set(object, "count_per_unit", ratio(cost->total_count, facts->units));
		set(object, "bytes_per_unit", ratio(cost->total_bytes, facts->units));
	}
	if (view_types[context->view].from_allocator && context->snapshot->timed) {
		set(object, "time_samples", number(cost->time_samples));
		set(object, "time_share", ratio(cost->time_samples, facts->time_samples));
	}
}

static json_t *frame_json(const struct shown_frame *frame)
{
	const char *kind = frame->kind == KIND_INLINE ? "inline" : "native";
	const struct module_name *module = frame->module;
	const struct source *source = frame->source;
	json_t *object = json_pack("{s:s?, s:s?, s:s?, s:o, s:s?, s:o, s:s}", "function",
				   source->function, "module", module ? module->path : NULL,
				   "build_id", module ? module->build_id : NULL, "offset",
				   number_if(module, frame_offset(frame->word)), "file",
				   source->file, "line", number_if(source->line, source->line),
				   "kind", frame->runtime ? frame->runtime->frame_key : kind);

	if (!module && !frame->runtime && frame_tag(frame->word) != FRAME_GROUP)
		set(object, "address", number(frame_offset(frame->word)));
	return object;
}

void json_set_rates(const struct context *context, json_t *object, double rate,
		    double resident_rate)
{
	set(object, "growth_bytes_per_second", json_real(round(rate)));
	set(object, "resident_growth_bytes_per_second",
	    context->image->views[context->view].has_resident_rates
		    ? json_real(round(resident_rate))
		    : json_null());
}

static void set_trend(const struct context *context, json_t *object, const struct row *row)
{
	const struct timeline *timeline = &context->image->timeline;
	json_t *history = row->history ? json_array() : json_null();

	for (size_t i = 0; row->history && i < timeline->count; i++)
		json_array_append_new(history,
				      number((uint64_t)fmin(row->history->live_bytes[i], 0x1p62)));
	if (row->history)
		json_array_append_new(history, number(row->held_bytes));
	set(object, "verdict", json_string(row->pool ? "pool" : verdict_keys[row->trend.verdict]));
	set(object, "may_be_replacing", json_boolean(row->trend.replacing));
	json_set_rates(context, object, row->trend.rate, row->trend.resident_rate);
	set(object, "timeline", history);
}

void json_set_residency(const struct context *context, json_t *object, uint64_t resident_bytes,
			uint64_t swapped_bytes)
{
	const struct image_snapshot *image = context->image;
	const struct view_type *type = &view_types[context->view];
	bool is_known = type->has_resident_bytes && image->has_residency;
	/* A profile that release 0.1.0 saved has only the resident bytes of parts. */
	bool has_all = is_known && image->facts.size.anonymous_bytes;

	set(object, "resident_bytes",
	    number_if(type->has_parts ? is_known : has_all, resident_bytes));
	set(object, "swapped_bytes", number_if(has_all, swapped_bytes));
}

json_t *json_of_part(const struct image_snapshot *image, const struct part *part)
{
	return json_pack("{s:s, s:o, s:o, s:o}", "kind", memory_kinds[part->kind].key, "file",
			 foreign_text(part->file ? part->file->path : NULL), "live_bytes",
			 number(part->reserved_bytes), "resident_bytes",
			 number_if(image->has_residency, part->resident_bytes));
}

static void set_parts(json_t *object, const struct image_snapshot *image, const struct row *row)
{
	const struct part *largest = row->part_count ? row->parts : NULL;
	json_t *parts = json_array();

	for (size_t i = 0; i < MIN(row->part_count, MAX_PARTS_SHOWN); i++)
		json_array_append_new(parts, json_of_part(image, &row->parts[i]));
	set(object, "kind", foreign_text(largest ? memory_kinds[largest->kind].key : NULL));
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
				   json_sprintf("%016" PRIx64, trace_id(trace)), "thread",
				   foreign_text(trace ? trace->thread : NULL), "other", !trace,
				   "complete", trace && !cut, "cut", cut);

	if (trace && trace->owner)
		set(object, "thread_owner",
		    json_string(trace->owner == OWNER_RUNTIME
					? runtime_kinds[trace->runtime].owner_key
					: "application"));
	if (trace && trace_is_group(trace)) {
		set(object, "leaves_out_folded",
		    json_boolean(view_has_folded(&context->image->views[context->view])));
		set(object, "group",
		    json_string(names_find(context->snapshot->names, trace_first_frame(trace))
					->sources->function));
	}
	set(object, "pool",
	    row->pool ? json_pack("{s:s, s:s}", "name", row->pool->name, "next_step",
				  row->pool->next_step)
		      : json_null());
	json_set_figures(context, object, &row->cost, row->base);
	if (!row->base)
		set_trend(context, object, row);
	json_set_residency(context, object, row->resident_bytes, row->swapped_bytes);
	if (view_types[context->view].has_parts)
		set_parts(object, context->image, row);
	if (view_types[context->view].has_blocks && context->snapshot->lists_blocks)
		set(object, "blocks", blocks_json(context->image, row));
	open_with(context->stream, object);
	fputs(",\"frames\":[", context->stream);
	for_each_frame(at, trace) {
		fputs(at.count > 1 ? "," : "", context->stream);
		fputs(word_text(context, at.frame), context->stream);
	}
	fputs("]}", context->stream);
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

void json_put_stacks(struct context *context, const struct selected_view *view,
		     const struct report_style *style)
{
	FILE *stream = context->stream;

	fputs(",\"stacks\":[", stream);
	context->recent = NEW_ARRAY(struct written_word, RECENT_WORDS);
	for (size_t i = 0; i < view->row_count && !ferror(stream); i++) {
		fputs(i ? "," : "", stream);
		put_row(context, view->rows[i]);
	}
	for (size_t i = 0; i < RECENT_WORDS; i++)
		free(context->recent[i].text);
	free(context->recent);
	if (style->tree) {
		fputs("],\"tree\":[", stream);
		tree_walk(&(struct tree){ context->snapshot->names, view, context->selection->sort,
					  style->threshold, put_branch, .context = context });
	}
	fputs("]}", stream);
}
