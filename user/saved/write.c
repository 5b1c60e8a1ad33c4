#include "user/base/gzip.h"
#include "user/base/hash_table.h"
#include "user/base/replace.h"
#include "user/base/text.h"
#include "user/saved/fields.h"
#include "user/saved/saved.h"

#include <endian.h>
#include <string.h>
#include <user/saved/saved.pb-c.h>

/* With this, no record is over the limit. */
#define MAX_NAME_BYTES 8000

struct writer {
	FILE *stream;
	const struct snapshot *snapshot;
	struct hash_table frames;
	struct hash_table modules; /* each as its frame at offset 0 */
};

#define PUT(writer, CASE, member, value)                                                   \
	put(writer, &(Saved__Record){ PROTOBUF_C_MESSAGE_INIT(&saved__record__descriptor), \
				      SAVED__RECORD__KIND_##CASE,                          \
				      { .member = (value) } })

/* The initialiser of a message, before its fields. */
#define MESSAGE(name) .base = PROTOBUF_C_MESSAGE_INIT(&saved__##name##__descriptor)

static void put(const struct writer *writer, const Saved__Record *record)
{
	size_t size = saved__record__get_packed_size(record);
	SCOPED uint8_t *bytes = xmalloc(size);
	uint32_t length = htole32(size);

	saved__record__pack(record, bytes);
	fwrite(&length, sizeof(length), 1, writer->stream);
	fwrite(bytes, 1, size, writer->stream);
}

/* The generated structures have no const. */
static char *text(const char *text)
{
	return (char *)(text ?: "");
}

static ProtobufCBinaryData raw_text(const char *foreign)
{
	return (ProtobufCBinaryData){ strlen(foreign), (uint8_t *)foreign };
}

/* To be freed. */
static char *bounded_text(const char *name)
{
	size_t size = strnlen(text(name), MAX_NAME_BYTES) + 1;
	char *copy = xmalloc(size);

	text_copy(copy, size, text(name));
	return copy;
}

static void put_profile(const struct writer *writer, const struct selection *selection)
{
	const struct snapshot *snapshot = writer->snapshot;
	Saved__Profile profile = {
		MESSAGE(profile),
		PROFILE_FIELDS(snapshot),
		.unit_function = text(snapshot->unit_function),
		.n_lost = LOSS_COUNT,
		.lost = (uint64_t *)snapshot->losses.counts,
		.own_memory = selection->own_memory,
	};

	PUT(writer, PROFILE, profile, &profile);
	for (size_t i = 0; i < selection->note_count; i++)
		PUT(writer, NOTE, note, selection->notes[i]);
}

/* The number of a frame's module plus one, or 0. It is written when it is first needed. */
static uint32_t module_of(struct writer *writer, uint64_t frame)
{
	const struct module_name *name = names_module(writer->snapshot->names, frame);
	uint32_t known = writer->modules.count;

	if (!name)
		return 0;

	uint32_t number = hash_table_add(&writer->modules, frame_in_module(frame_module(frame), 0));
	Saved__Module module = { MESSAGE(module), text(name->path), text(name->build_id) };

	if (number == known)
		PUT(writer, MODULE, module, &module);
	return number + 1;
}

static void put_frame(struct writer *writer, uint64_t word)
{
	const struct place *place = names_find(writer->snapshot->names, word);
	Saved__Source sources[MAX_SAVED_SOURCES], *pointers[MAX_SAVED_SOURCES];
	Saved__Frame frame = {
		MESSAGE(frame),
		.module = module_of(writer, word),
		.offset = frame_tag(word) == FRAME_RUNTIME ? 0 : frame_offset(word),
		.runtime =
			frame_tag(word) == FRAME_RUNTIME ? runtime_frame_of(word)->runtime + 1 : 0,
		.n_sources = MIN(place->source_count, MAX_SAVED_SOURCES),
		.sources = pointers,
	};

	for (size_t i = 0; i < frame.n_sources; i++) {
		const struct source *source = &place->sources[i];

		sources[i] = (Saved__Source){
			MESSAGE(source),
			bounded_text(source->function),
			bounded_text(source->file),
			source->line,
		};
		pointers[i] = &sources[i];
	}
	PUT(writer, FRAME, frame, &frame);
	for (size_t i = 0; i < frame.n_sources; i++) {
		free(sources[i].function);
		free(sources[i].file);
	}
}

static Saved__Part part_of(const struct part *part)
{
	return (Saved__Part){
		MESSAGE(part),
		.kind = part->kind,
		.file = raw_text(part->file ? part->file->path : ""),
		.reserved_bytes = part->reserved_bytes,
		.resident_bytes = part->resident_bytes,
	};
}

static void put_stack(struct writer *writer, const struct image_snapshot *image,
		      const struct row *row)
{
	const struct trace *trace = row->trace ?: &(struct trace){ 0 };
	uint32_t frames[MAX_FRAMES];
	Saved__Cost cost = { MESSAGE(cost), COST_FIELDS(&row->cost) };
	Saved__Stack stack = {
		MESSAGE(stack),
		.id = trace->id,
		.other = !row->trace,
		.thread = raw_text(trace->thread),
		.owner = trace->owner,
		.runtime = trace->runtime,
		.end = trace->end,
		.n_frames = trace->depth,
		.frames = frames,
		.cost = &cost,
		.verdict = row->trend.verdict,
		.replacing = row->trend.replacing,
		.young_bytes = row->held_bytes - row->cost.live_bytes,
		.rate = row->trend.rate,
		.resident_rate = row->trend.resident_rate,
		.n_history = row->history ? image->timeline.count : 0,
		.history = row->history ? row->history->live_bytes : NULL,
		.resident_bytes = row->resident_bytes,
		.swapped_bytes = row->swapped_bytes,
		.pool = text(row->pool ? row->pool->name : NULL),
	};

	for_each_frame(at, trace) {
		uint32_t known = writer->frames.count;

		frames[at.count - 1] = hash_table_add(&writer->frames, at.frame);
		if (writer->frames.count > known)
			put_frame(writer, at.frame);
	}
	PUT(writer, STACK, stack, &stack);
	for (size_t i = 0; i < row->part_count; i++) {
		Saved__Part part = part_of(&row->parts[i]);

		PUT(writer, PART, part, &part);
	}
}

static void put_view(struct writer *writer, const struct image_snapshot *image, enum view_kind kind,
		     const struct selected_view *selected)
{
	const struct view_snapshot *view = &image->views[kind];
	Saved__Cost cost = { MESSAGE(cost), COST_FIELDS(&view->cost) };
	Saved__View saved = {
		MESSAGE(view),
		.kind = kind,
		.traced_from = image->facts.traced_from[kind],
		.cost = &cost,
		VIEW_FIELDS(view),
		.unprobed_bytes = view->unprobed.bytes,
		.unprobed_allocator = text(view->unprobed.allocator),
		.unprobed_place = text(view->unprobed.place),
		.unprobed_file = text(view->unprobed.file),
		.n_lost = LOSS_COUNT,
		.lost = (uint64_t *)view->losses.counts,
	};

	/* A reader refuses a view that it does not know, so one with nothing to say is left out. */
	if (!saved.traced_from && !view->row_count && !view->unprobed.bytes &&
	    !memcmp(&view->losses, &(struct losses){ 0 }, sizeof(view->losses)))
		return;
	PUT(writer, VIEW, view, &saved);
	for_each_selected_row(row, selected)
		put_stack(writer, image, row);
}

static Saved__Point point_of(const struct point *point)
{
	return (Saved__Point){
		MESSAGE(point),
		.live_0 = point->live_bytes[0],
		.high_0 = point->high_bytes[0],
		.live_1 = point->live_bytes[1],
		.high_1 = point->high_bytes[1],
		.n_live_from_2 = VIEW_COUNT - 2,
		.live_from_2 = (uint64_t *)point->live_bytes + 2,
		.n_high_from_2 = VIEW_COUNT - 2,
		.high_from_2 = (uint64_t *)point->high_bytes + 2,
		.older_pages = point->older_bytes,
		.rss = point->rss_bytes,
	};
}

static Saved__Memory memory_of(struct memory_size size)
{
	return (Saved__Memory){ MESSAGE(memory), size.anonymous_bytes, size.shared_bytes,
				size.swap_bytes };
}

static void put_image(struct writer *writer, const struct selected_image *selected)
{
	const struct image_snapshot *image = selected->image;
	const struct image_facts *facts = &image->facts;
	Saved__Point points[TIMELINE_POINTS], *point_pointers[TIMELINE_POINTS];
	Saved__Part parts[MEMORY_KIND_COUNT], *part_pointers[MEMORY_KIND_COUNT];
	Saved__Point now = point_of(&image->now);
	Saved__Memory memory = memory_of(facts->size), at_start = memory_of(image->account.start);
	Saved__Account account = {
		MESSAGE(account),
		ACCOUNT_FIELDS(&image->account),
		.rss_at_start = image->account.start.rss_bytes,
		.at_start = &at_start,
		.outdated = image->account.is_outdated,
		.n_older_at_start = MEMORY_KIND_COUNT,
		.older_at_start = (uint64_t *)image->account.older_at_start,
	};
	Saved__Image saved = {
		MESSAGE(image),
		IMAGE_FIELDS(facts),
		.name = raw_text(facts->name),
		.allocators = text(facts->allocators),
		.service = raw_text(facts->service),
		.end_reason = facts->ending.reason,
		.end_code = facts->ending.code,
		.rss_bytes = facts->size.rss_bytes,
		.program = module_of(writer, facts->program),
		.memory = &memory,
		.account = image->has_residency ? &account : NULL,
		.first_point = image->timeline.start,
		.step = image->timeline.step,
		.points = point_pointers,
		.now = &now,
		.before_tracing = part_pointers,
		.has_untraced_children = image->has_untraced_children,
	};

	for (size_t i = 0; i < image->timeline.count; i++) {
		points[i] = point_of(&image->timeline.points[i]);
		point_pointers[saved.n_points++] = &points[i];
	}
	for (size_t i = 0; i < MEMORY_KIND_COUNT; i++) {
		parts[i] = part_of(&image->before_tracing[i]);
		if (parts[i].reserved_bytes)
			part_pointers[saved.n_before_tracing++] = &parts[i];
	}
	PUT(writer, IMAGE, image, &saved);
	for_each_view(view)
		put_view(writer, image, view, &selected->views[view]);
}

void saved_write(FILE *stream, const struct selection *selection)
{
	fwrite(&(struct saved_head){ SAVED_MAGIC, htole32(SAVED_VERSION) },
	       sizeof(struct saved_head), 1, stream);

	SCOPED_FILE FILE *packed = gzip_open(stream);
	struct writer writer = { .stream = packed, .snapshot = selection->snapshot };

	put_profile(&writer, selection);
	for_each_selected_image(selected, selection)
		put_image(&writer, selected);
	hash_table_clear(&writer.frames);
	hash_table_clear(&writer.modules);
}

static void write_saved(FILE *stream, const void *selection)
{
	saved_write(stream, selection);
}

struct error *saved_write_file(const char *path, const struct selection *selection)
{
	return file_replace(path, write_saved, selection);
}
