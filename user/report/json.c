/* One line of JSON per report.
 *
 * jansson builds and escapes each stack, but the lists around them are streamed: a tree of a whole
 * report would be many times the size of the profile. */
#include "user/report/json_parts.h"
#include "user/report/remarks.h"

#include <math.h>

#define JSON_FORMAT_VERSION 1

static json_t *losses_json(struct losses losses)
{
	json_t *object = json_object();

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		set(object, loss_kinds[loss].key, number(losses.counts[loss]));
	return object;
}

static json_t *timeline_json(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	const struct timeline *timeline = &image->timeline;
	json_t *points = json_array();

	for (uint32_t i = 0; i <= timeline->count; i++) {
		bool is_now = i == timeline->count;
		const struct point *point = is_now ? &image->now : &timeline->points[i];
		uint64_t time =
			is_now ? image_followed_until(snapshot, image) : timeline_time(timeline, i);
		json_t *object =
			json_pack("{s:o}", "seconds", seconds(snapshot_elapsed(snapshot, time)));

		for_each_view(view) {
			SCOPED char *key = xasprintf("%s_bytes", view_types[view].key);

			set(object, key,
			    number_if(image_has_view(image, view), point->live_bytes[view]));
		}
		set(object, "rss_bytes", number(point->rss_bytes));
		json_array_append_new(points, object);
	}
	return points;
}

static json_t *before_tracing_json(const struct image_snapshot *image)
{
	json_t *parts = json_array();

	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		if (!image->before_tracing[kind].reserved_bytes)
			continue;

		json_t *part = json_of_part(image, &image->before_tracing[kind]);

		set(part, "start_resident_bytes",
		    number_if(image->has_residency, image->account.older_at_start[kind]));
		json_array_append_new(parts, part);
	}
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
		accuracy_names[view_accuracy(snapshot, image, kind)], "lost",
		losses_json(view->losses), "traced_from",
		seconds(snapshot_elapsed(snapshot, image->facts.traced_from[kind])), "traced_until",
		seconds(snapshot_elapsed(snapshot, image_traced_until(snapshot, image, kind))));

	json_set_figures(context, object, &view->cost, &view->base);
	set(object, "peak_seconds", seconds(snapshot_elapsed(snapshot, view->peak_time)));
	json_set_rates(context, object, view->rate, view->resident_rate);
	set(object, "folded", view_has_folded(view) ? json_object() : json_null());
	if (view_has_folded(view))
		json_set_figures(context, json_object_get(object, "folded"), &view->folded.cost,
				 &view->folded.base);
	set(object, "complete_bytes", number(view->whole_bytes));
	json_set_residency(context, object, view->resident_bytes, view->swapped_bytes);
	if (view_types[kind].from_allocator) {
		set(object, "untraced_seconds", seconds(image->facts.untraced));
		set(object, "sample_bytes",
		    number_if(image->facts.sample_bytes, image->facts.sample_bytes));
		set(object, "fast", json_boolean(image->facts.gated));
	}
	if (view_types[kind].has_parts)
		set(object, "before_tracing", before_tracing_json(image));
	return object;
}

static json_t *ending_json(struct ending ending)
{
	if (ending.reason == END_NOT_YET)
		return json_null();
	if (ending.reason == END_EXEC)
		return json_pack("{s:s}", "reason", "exec");
	if (ending.reason == END_SIGNAL || ending.reason == END_OOM)
		return json_pack("{s:s, s:i}", "reason",
				 ending.reason == END_OOM ? "oom" : "signal", "signal",
				 ending.code);
	return json_pack("{s:s, s:o}", "reason", "exit", "status",
			 number_if(ending.reason == END_EXIT, ending.code));
}

static json_t *account_json(const struct image_snapshot *image)
{
	const struct rss_account *account = &image->account;

	if (!image->has_residency)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "start_bytes",
			 number(account->start.rss_bytes), "heap_bytes",
			 number_if(image_accounts_for_heap(image), account->heap),
			 "allocator_bytes", number(account->allocator), "mappings_bytes",
			 number(account->mappings), "files_bytes", number(account->files),
			 "unexplained_bytes", number(account->unexplained), "swap_bytes",
			 number_if(memory_size_has_parts(&account->start), account->swap));
}

static json_t *memory_json(const struct memory_size *size)
{
	if (!memory_size_has_parts(size))
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o}", "anonymous_bytes", number(size->anonymous_bytes),
			 "shared_bytes", number(size->shared_bytes), "file_bytes",
			 number(memory_size_of_files(size)), "swap_bytes",
			 number(size->swap_bytes));
}

static void set_sizes(json_t *object, const struct image_snapshot *image)
{
	set(object, "rss_bytes", number(image->facts.size.rss_bytes));
	set(object, "rss_change", account_json(image));
	set(object, "memory", memory_json(&image->facts.size));
	set(object, "start_memory",
	    image->has_residency ? memory_json(&image->account.start) : json_null());
	set(object, "resident_age_seconds",
	    image->has_residency ? seconds(image->account.age) : json_null());
	set(object, "resident_is_outdated",
	    image->has_residency ? json_boolean(image->account.is_outdated) : json_null());
}

static void set_base(json_t *object, const struct image_snapshot *image)
{
	const struct image_base *base = &image->base;

	set(object, "before",
	    image->compared != IN_BOTH
		    ? json_null()
		    : json_pack("{s:o, s:o}", "rss_bytes", number(base->size.rss_bytes), "memory",
				memory_json(&base->size)));
	set(object, "uncovered",
	    !base->uncovered_time
		    ? json_null()
		    : json_pack("{s:o, s:o}", "seconds", seconds(base->uncovered_time), "rss_bytes",
				number_if(image->has_residency, image_uncovered_change(image))));
}

static json_t *unprobed_growth_json(const struct image_snapshot *image)
{
	const struct unprobed_growth *growth = image_unprobed_growth(image);

	if (!growth->bytes)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o}", "bytes", number(growth->bytes), "place",
			 foreign_text(*growth->place ? growth->place : NULL), "allocator",
			 foreign_text(*growth->allocator ? growth->allocator : NULL), "file",
			 foreign_text(*growth->file ? growth->file : NULL));
}

static void put_image(FILE *stream, const struct selection *selection,
		      const struct selected_image *selected, const struct report_style *style)
{
	const struct snapshot *snapshot = selection->snapshot;
	const struct image_snapshot *image = selected->image;
	const struct image_facts *facts = &image->facts;
	json_t *object = json_pack("{s:i, s:i}", "pid", facts->pid, "image", facts->number);

	set(object, "name", foreign_text(facts->name));
	set(object, "allocators", foreign_text(*facts->allocators ? facts->allocators : NULL));
	set_sizes(object, image);
	if (snapshot->is_comparison)
		set_base(object, image);
	set(object, "accuracy", json_string(accuracy_names[image_accuracy(snapshot, image)]));
	set(object, "lost", losses_json(image_losses(image)));
	set(object, "probe_seconds", seconds(facts->probe_time));
	set(object, "ended", ending_json(facts->ending));
	set(object, "service", foreign_text(*facts->service ? facts->service : NULL));
	set(object, "units", number_if(snapshot->unit_function, facts->units));
	set(object, "time_samples", number_if(snapshot->timed, facts->time_samples));
	set(object, "unprobed_growth", unprobed_growth_json(image));
	set(object, "timeline", timeline_json(snapshot, image));
	open_with(stream, object);
	for_each_view(view) {
		struct context context = { stream, selection, snapshot, image, view, NULL };

		fprintf(stream, ",\"%s\":", view_types[view].key);
		if (image_has_view(image, view)) {
			open_with(stream, view_json(&context));
			json_put_stacks(&context, &selected->views[view], style);
		} else {
			fputs("null", stream);
		}
	}
	fputc('}', stream);
}

static json_t *notes_json(const struct selection *selection)
{
	json_t *notes = json_array();

	for_each_selected_image(selected, selection) {
		if (!image_has_unprobed_growth(selected->image))
			continue;

		SCOPED char *process = remark_process(selected->image),
			    *growth = remark_unprobed_growth(selected->image),
			    *note = xasprintf("in %s, %s", process, growth);

		json_array_append_new(notes, foreign_text(note));
	}
	for (size_t i = 0; i < selection->note_count; i++)
		json_array_append_new(notes, foreign_text(selection->notes[i]));
	return notes;
}

void json_write(FILE *stream, const struct selection *selection, const struct report_style *style)
{
	const struct snapshot *snapshot = selection->snapshot;
	struct tm calendar;
	char time[32];

	strftime(time, sizeof(time), "%FT%TZ", gmtime_r(&snapshot->wall_time, &calendar));
	open_with(stream,
		  json_pack("{s:i, s:b, s:s, s:o, s:o, s:o, s:o}", "version", JSON_FORMAT_VERSION,
			    "final", snapshot->final, "time", time, "elapsed_seconds",
			    seconds(snapshot_elapsed(snapshot, snapshot->taken)), "lost",
			    losses_json(snapshot->losses), "own_memory_bytes",
			    number(selection->own_memory), "notes", notes_json(selection)));
	fputs(",\"processes\":[", stream);
	for (size_t i = 0; i < selection->image_count; i++) {
		fputs(i ? "," : "", stream);
		put_image(stream, selection, &selection->images[i], style);
	}
	fputs("]}\n", stream);
}
