/* Building a snapshot from records. Each reader returns false for one that cannot be right. */
#include "user/base/text.h"
#include "user/profile/runtime_frames.h"
#include "user/saved/fields.h"
#include "user/saved/records.h"

#include <math.h>
#include <string.h>

#define BYTES_PER_NAME 96	      /* besides its text, in the tables */
#define ESCAPED_BYTES 4		      /* that one byte of text may become */
#define LATEST_WALL_TIME 253402300799 /* the end of the year 9999 */

struct archive {
	struct budget budget;
	struct names *names;
	struct runtime_frames runtime_frames;
	struct module_name **modules;
	size_t module_count;
};

struct reader {
	struct archive *archive;
	struct snapshot *snapshot;
	uint32_t *modules; /* from the file's numbers to the archive's */
	size_t module_count;
	uint64_t *frames;
	size_t frame_count;
	/* What the records that follow belong to. */
	struct image_snapshot *image;
	struct view_snapshot *view;
	uint32_t generated_code; /* the image's module for that, plus one */
};

struct archive *archive_create(size_t limit)
{
	struct archive *archive = NEW(struct archive);

	archive->budget.limit = limit;
	archive->names = names_create(SIZE_MAX);
	archive->runtime_frames.budget.limit = SIZE_MAX;
	return archive;
}

void archive_destroy(struct archive *archive)
{
	for (size_t i = 0; i < archive->module_count; i++) {
		free((char *)archive->modules[i]->path);
		free((char *)archive->modules[i]->build_id);
		free(archive->modules[i]);
	}
	free(archive->modules);
	names_destroy(archive->names);
	runtime_frames_deinit(&archive->runtime_frames);
	free(archive);
}

static void charge(const struct reader *reader, size_t bytes)
{
	reader->archive->budget.used += bytes;
}

static const char *or_null(const struct reader *reader, const char *text)
{
	size_t bytes = BYTES_PER_NAME;

	for (const char *at = text; *at; at++)
		bytes += *at >= ' ' && *at <= '~' ? 1 : ESCAPED_BYTES;
	charge(reader, *text ? bytes : 0);
	return *text ? text : NULL;
}

static char *printable_or_null(const struct reader *reader, const char *text)
{
	return or_null(reader, text) ? text_printable(text) : NULL;
}

/* As much as fits in SIZE bytes, with an end. */
static void copy_raw_text(char *to, size_t size, ProtobufCBinaryData saved)
{
	size_t length = MIN(saved.len, size - 1);

	if (length)
		memcpy(to, saved.data, length);
	to[length] = '\0';
}

static struct losses losses_of(const uint64_t *counts, size_t count)
{
	struct losses losses = { 0 };

	for (size_t i = 0; i < MIN(count, LOSS_COUNT); i++)
		losses.counts[i] = counts[i];
	return losses;
}

static bool is_figure(double figure)
{
	return fabs(figure) < 0x1p200;
}

static bool read_cost(const Saved__Cost *saved, struct cost *cost)
{
	if (!saved)
		return false;
	*cost = (struct cost){ COST_FIELDS(saved) };
	return is_figure(cost->live_variance) && is_figure(cost->total_variance);
}

static bool read_profile(struct reader *reader, const Saved__Profile *saved)
{
	reader->snapshot = NEW(struct snapshot);
	*reader->snapshot = (struct snapshot){
		PROFILE_FIELDS(saved),
		.unit_function = printable_or_null(reader, saved->unit_function),
		.losses = losses_of(saved->lost, saved->n_lost),
		.names = reader->archive->names,
		.own_memory = saved->own_memory,
		.references = 1,
	};
	return saved->wall_time >= 0 && saved->wall_time <= LATEST_WALL_TIME;
}

/* Returns its index plus one, or 0 if there are too many. */
static uint32_t add_module(struct reader *reader, const char *path, const char *build_id)
{
	struct archive *archive = reader->archive;

	if (archive->module_count == MAX_MODULES)
		return 0;

	struct module_name *module = NEW(struct module_name);

	*module = (struct module_name){ printable_or_null(reader, path),
					printable_or_null(reader, build_id), .generated = !*path };
	names_put_module(archive->names, archive->module_count, module);
	*APPEND(archive->modules, archive->module_count) = module;
	return archive->module_count;
}

static bool read_module(struct reader *reader, const Saved__Module *saved)
{
	uint32_t number = add_module(reader, saved->path, saved->build_id);

	*APPEND(reader->modules, reader->module_count) = number - 1;
	return number;
}

static bool read_frame(struct reader *reader, const Saved__Frame *saved)
{
	union {
		struct place place;
		char room[sizeof(struct place) + MAX_SAVED_SOURCES * sizeof(struct source)];
	} buffer = { { .source_count = saved->n_sources } };
	struct place *place = &buffer.place;

	if (!saved->n_sources || saved->n_sources > MAX_SAVED_SOURCES ||
	    saved->module > reader->module_count || saved->offset >> FRAME_OFFSET_BITS ||
	    saved->runtime > RUNTIME_COUNT)
		return false;
	for (size_t i = 0; i < saved->n_sources; i++)
		place->sources[i] = (struct source){ or_null(reader, saved->sources[i]->function),
						     or_null(reader, saved->sources[i]->file),
						     saved->sources[i]->line };
	charge(reader, BYTES_PER_NAME + saved->n_sources * sizeof(struct source));
	if (saved->runtime) {
		*APPEND(reader->frames, reader->frame_count) = runtime_frames_intern(
			&reader->archive->runtime_frames, saved->runtime - 1, *place->sources);
		return true;
	}
	/* Each process may have other code at an address. */
	if (!saved->module && !reader->generated_code &&
	    !(reader->generated_code = add_module(reader, "", "")))
		return false;
	place->frame = frame_in_module(saved->module ? reader->modules[saved->module - 1]
						     : reader->generated_code - 1,
				       saved->offset);
	*APPEND(reader->frames, reader->frame_count) = place->frame;
	return names_put(reader->archive->names, place);
}

static struct point point_of(const Saved__Point *saved)
{
	struct point point = {
		.live_bytes = { saved->live_0, saved->live_1 },
		.high_bytes = { saved->high_0, saved->high_1 },
		.older_bytes = saved->older_pages,
		.rss_bytes = saved->rss,
	};
	size_t count = 2 + MIN(saved->n_live_from_2, saved->n_high_from_2);

	for (size_t view = 2; view < MIN(count, VIEW_COUNT); view++) {
		point.live_bytes[view] = saved->live_from_2[view - 2];
		point.high_bytes[view] = saved->high_from_2[view - 2];
	}
	return point;
}

static struct memory_size size_of(uint64_t rss_bytes, const Saved__Memory *saved)
{
	return saved ? (struct memory_size){ rss_bytes, saved->anonymous, saved->shared,
					     saved->swap }
		     : (struct memory_size){ .rss_bytes = rss_bytes };
}

static struct rss_account account_of(const Saved__Account *saved, const struct image_facts *facts)
{
	struct rss_account account = {
		.start = size_of(saved->rss_at_start, saved->at_start),
		ACCOUNT_FIELDS(saved),
		.is_outdated = saved->outdated,
	};

	account.shared = (int64_t)(facts->size.shared_bytes - account.start.shared_bytes);
	account.swap = (int64_t)(facts->size.swap_bytes - account.start.swap_bytes);
	memcpy(account.older_at_start, saved->older_at_start, sizeof(account.older_at_start));
	return account;
}

static void read_facts(const Saved__Image *saved, struct image_facts *facts)
{
	SCOPED char *allocators = text_printable(saved->allocators);

	*facts = (struct image_facts){
		IMAGE_FIELDS(saved),
		.ending = { saved->end_reason, saved->end_code },
	};
	facts->size = size_of(saved->rss_bytes, saved->memory);
	copy_raw_text(facts->name, sizeof(facts->name), saved->name);
	copy_raw_text(facts->service, sizeof(facts->service), saved->service);
	text_copy(facts->allocators, sizeof(facts->allocators), allocators);
}

/* The parts of an image move as they grow, so rows are pointed at them only at its end. */
static void finish_image(struct reader *reader)
{
	struct part *next = reader->image ? reader->image->parts : NULL;

	if (!next)
		return;
	for_each_view(view) {
		for_each_row(row, &reader->image->views[view]) {
			row->parts = next;
			next += row->part_count;
		}
	}
}

static bool read_image(struct reader *reader, const Saved__Image *saved)
{
	const Saved__Account *account = saved->account;

	if (!saved->now || !saved->n_points || saved->n_points > TIMELINE_POINTS || !saved->step ||
	    saved->program > reader->module_count || saved->end_reason > END_UNKNOWN ||
	    (account && account->n_older_at_start != MEMORY_KIND_COUNT))
		return false;
	finish_image(reader);
	charge(reader, 2 * sizeof(struct image_snapshot));

	struct image_snapshot *image =
		APPEND(reader->snapshot->images, reader->snapshot->image_count);

	*image = (struct image_snapshot){
		.timeline = { .start = saved->first_point,
			      .step = saved->step,
			      .count = saved->n_points },
		.now = point_of(saved->now),
		.has_residency = account,
	};
	reader->image = image;
	reader->view = NULL;
	reader->generated_code = 0;
	read_facts(saved, &image->facts);
	image->has_untraced_children = saved->has_untraced_children;
	if (saved->program)
		image->facts.program = frame_in_module(reader->modules[saved->program - 1], 0);
	if (account)
		image->account = account_of(account, &image->facts);
	for (size_t i = 0; i < saved->n_points; i++)
		image->timeline.points[i] = point_of(saved->points[i]);
	for (size_t i = 0; i < saved->n_before_tracing; i++) {
		const Saved__Part *part = saved->before_tracing[i];

		if (part->kind >= MEMORY_KIND_COUNT)
			return false;
		image->before_tracing[part->kind] =
			(struct part){ part->kind, NULL, part->reserved_bytes,
				       part->resident_bytes };
	}
	return true;
}

static struct unprobed_growth unprobed_growth_of(const Saved__View *saved)
{
	struct unprobed_growth growth = { .bytes = saved->unprobed_bytes };
	SCOPED char *allocator = text_printable(saved->unprobed_allocator),
		    *file = text_printable(saved->unprobed_file),
		    *place = text_printable(saved->unprobed_place);

	text_copy(growth.allocator, sizeof(growth.allocator), allocator);
	text_copy(growth.place, sizeof(growth.place), place);
	text_copy(growth.file, sizeof(growth.file), file);
	return growth;
}

static bool read_view(struct reader *reader, const Saved__View *saved)
{
	if (!reader->image || saved->kind >= VIEW_COUNT || saved->runtime >= RUNTIME_COUNT ||
	    reader->image->views[saved->kind].row_count || !is_figure(saved->rate) ||
	    !is_figure(saved->resident_rate))
		return false;
	reader->image->facts.traced_from[saved->kind] = saved->traced_from;
	reader->view = &reader->image->views[saved->kind];
	*reader->view = (struct view_snapshot){
		VIEW_FIELDS(saved),
		.losses = losses_of(saved->lost, saved->n_lost),
		.unprobed = unprobed_growth_of(saved),
	};
	return read_cost(saved->cost, &reader->view->cost);
}

static bool read_trace(const struct reader *reader, const Saved__Stack *saved, struct row *row)
{
	union trace_buffer buffer;
	struct trace *trace = &buffer.trace;
	uint64_t frames[MAX_FRAMES];

	if (saved->n_frames > MAX_FRAMES || saved->end < WALK_ROOT || saved->end > WALK_PARKED ||
	    saved->owner > OWNER_RUNTIME || saved->runtime >= RUNTIME_COUNT)
		return false;
	*trace = (struct trace){ .id = saved->id,
				 .depth = saved->n_frames,
				 .end = saved->end,
				 .owner = saved->owner,
				 .runtime = saved->runtime };
	copy_raw_text(trace->thread, sizeof(trace->thread), saved->thread);
	for (size_t i = 0; i < saved->n_frames; i++) {
		if (saved->frames[i] >= reader->frame_count)
			return false;
		frames[i] = reader->frames[saved->frames[i]];
	}
	trace_pack(trace, frames);
	charge(reader, footprint(trace_size(trace)));
	row->trace = trace_copy(trace);
	return true;
}

static bool read_history(const struct reader *reader, const Saved__Stack *saved, struct row *row)
{
	if (saved->n_history != reader->image->timeline.count)
		return !saved->n_history;
	charge(reader, footprint(sizeof(*row->history)));
	row->history = NEW(struct history);
	for (size_t i = 0; i < saved->n_history; i++) {
		if (!(saved->history[i] >= 0 && saved->history[i] < 0x1p63))
			return false;
		row->history->live_bytes[i] = saved->history[i];
	}
	return true;
}

static bool read_stack(struct reader *reader, const Saved__Stack *saved)
{
	if (!reader->view || saved->verdict > VERDICT_GROWING || !is_figure(saved->rate) ||
	    !is_figure(saved->resident_rate))
		return false;

	struct row *row = APPEND(reader->view->rows, reader->view->row_count);

	charge(reader, sizeof(*row));
	*row = (struct row){
		.trend = { saved->verdict, saved->replacing, saved->rate, saved->resident_rate },
		.pool = pool_kind_named(saved->pool),
		.held_bytes = saved->young_bytes + (saved->cost ? saved->cost->live_bytes : 0),
		.resident_bytes = saved->resident_bytes,
		.swapped_bytes = saved->swapped_bytes,
	};
	if (!read_cost(saved->cost, &row->cost))
		return false;
	if (saved->other)
		reader->view->folded.cost = row->cost;
	return read_history(reader, saved, row) && (saved->other || read_trace(reader, saved, row));
}

static bool read_part(struct reader *reader, const Saved__Part *saved)
{
	struct image_snapshot *image = reader->image;

	if (!reader->view || !view_types[reader->view - image->views].has_parts ||
	    !reader->view->row_count || saved->kind >= MEMORY_KIND_COUNT)
		return false;

	SCOPED char *path = xmalloc(saved->file.len + 1);

	copy_raw_text(path, saved->file.len + 1, saved->file);

	struct file_name *file = or_null(reader, path) ? file_name_create(path) : NULL;
	size_t part_count = image->region_count;

	/* As in a snapshot that was taken, it is regions that hold the names. */
	charge(reader, sizeof(struct region) + sizeof(struct part));
	*APPEND(image->regions, image->region_count) = (struct region){ .file = file };
	*APPEND(image->parts, part_count) =
		(struct part){ saved->kind, file, saved->reserved_bytes, saved->resident_bytes };
	reader->view->rows[reader->view->row_count - 1].part_count++;
	return true;
}

static bool read_record(struct reader *reader, const Saved__Record *record)
{
	if (!reader->snapshot != (record->kind_case == SAVED__RECORD__KIND_PROFILE))
		return false;
	switch (record->kind_case) {
	case SAVED__RECORD__KIND_PROFILE:
		return read_profile(reader, record->profile);
	case SAVED__RECORD__KIND_MODULE:
		return read_module(reader, record->module);
	case SAVED__RECORD__KIND_FRAME:
		return read_frame(reader, record->frame);
	case SAVED__RECORD__KIND_IMAGE:
		return read_image(reader, record->image);
	case SAVED__RECORD__KIND_VIEW:
		return read_view(reader, record->view);
	case SAVED__RECORD__KIND_STACK:
		return read_stack(reader, record->stack);
	case SAVED__RECORD__KIND_PART:
		return read_part(reader, record->part);
	case SAVED__RECORD__KIND_NOTE:
		if (*record->note)
			snapshot_note(reader->snapshot, printable_or_null(reader, record->note));
		return true;
	default:
		return true;
	}
}

static struct error *read_records(struct reader *reader, struct records *records, const char *name)
{
	const struct budget *budget = &reader->archive->budget;
	const Saved__Record *record;
	struct error *error;

	while (!(error = records_next(records, &record)) && record) {
		if (!read_record(reader, record))
			return saved_damaged(name, "damaged: a record makes no sense");
		if (budget->used > budget->limit)
			return saved_too_large(name, budget->limit);
	}
	finish_image(reader);
	return error ?: reader->snapshot ? NULL : saved_damaged(name, "damaged: it has no records");
}

struct error *archive_read(struct archive *archive, FILE *stream, const char *name,
			   struct snapshot **snapshot)
{
	struct reader reader = { .archive = archive };
	struct records *records = NULL;
	struct error *error = records_open(stream, name, archive->budget.limit, &records)
				      ?: read_records(&reader, records, name);

	records_close(records);
	free(reader.modules);
	free(reader.frames);
	if (error)
		snapshot_release(reader.snapshot);
	else
		*snapshot = reader.snapshot;
	return error;
}
