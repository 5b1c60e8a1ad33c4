/* pprof's heap profile.
 *
 * Messages that follow one another read as one, with their lists joined. So each text, function,
 * location and sample is written as a Profile of its own when it is first met, and only the
 * numbers that they were given are kept. */
#include "user/report/pprof.h"

#include "user/base/clock.h"
#include "user/base/gzip.h"
#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/report/frames.h"
#include "user/report/remarks.h"
#include "user/report/report.h"

#include <string.h>
#include <user/report/pprof.pb-c.h>

enum measure { TOTAL_COUNT, TOTAL_BYTES, LIVE_COUNT, LIVE_BYTES, RESIDENT_BYTES, MEASURE_COUNT };

/* Readers know a heap profile by the first four, in this order. */
static const struct {
	const char *name, *unit;
} measures[MEASURE_COUNT] = {
	[TOTAL_COUNT] = { "alloc_objects", "count" },
	[TOTAL_BYTES] = { "alloc_space", "bytes" },
	[LIVE_COUNT] = { "inuse_objects", "count" },
	[LIVE_BYTES] = { "inuse_space", "bytes" },
	[RESIDENT_BYTES] = { "resident_space", "bytes" },
};

#define MAX_LABELS 5

/* Addresses that are made up stay positive for readers that take them as signed. */
#define MADE_UP_BITS (UINT64_MAX >> 2)

struct writer {
	FILE *stream;
	const struct selection *selection;
	const struct snapshot *snapshot;
	struct pprof_scrape options;
	bool is_scrape; /* or else it is a file, for pprof itself */
	bool full;
	size_t measure_count;
	struct hash_table texts, functions, mappings; /* by their hashes */
	struct hash_table locations;		      /* by their words */
};

struct labels {
	Pprof__Label all[MAX_LABELS];
	size_t count;
};

/* The initialiser of a message, before its fields. */
#define MESSAGE(name) .base = PROTOBUF_C_MESSAGE_INIT(&pprof__##name##__descriptor)

/* Adds one element to a list of the profile. */
#define PUT(writer, list, element)                                      \
	put(writer, &(Pprof__Profile){ MESSAGE(profile), .n_##list = 1, \
				       .list = (__typeof__(element)[]){ element } })

static void put(const struct writer *writer, const Pprof__Profile *profile)
{
	uint8_t room[4 * KIB];
	ProtobufCBufferSimple buffer = PROTOBUF_C_BUFFER_SIMPLE_INIT(room);

	pprof__profile__pack_to_buffer(profile, &buffer.base);
	fwrite(buffer.data, 1, buffer.len, writer->stream);
	PROTOBUF_C_BUFFER_SIMPLE_CLEAR(&buffer);
}

/* Gives KEY's id, and says whether it is new. */
static bool identify(struct hash_table *set, uint64_t key, uint64_t *id)
{
	uint32_t known = set->count;

	*id = hash_table_add(set, key) + 1;
	return *id > known;
}

static int64_t text_index(struct writer *writer, const char *text)
{
	char *plain = (char *)(text ?: "");
	uint64_t id;

	if (identify(&writer->texts, hash_add_text(0, plain), &id))
		PUT(writer, texts, plain);
	return (int64_t)id - 1;
}

/* It spans all addresses, which tells pprof that they are the file's own. It claims to have all
 * names, or pprof would look for the missing ones in whatever file has that path where it runs. */
static uint64_t mapping_id(struct writer *writer, const struct module_name *module)
{
	if (!module)
		return 0;

	Pprof__Mapping mapping = {
		MESSAGE(mapping),
		.end = UINT64_MAX,
		.path_text = text_index(writer, module->path),
		.build_id_text = text_index(writer, module->build_id),
		.has_functions = true,
		.has_files = true,
		.has_lines = true,
		.has_inlined_calls = true,
	};

	if (identify(&writer->mappings,
		     hash_add(hash_word(mapping.path_text), mapping.build_id_text), &mapping.id))
		PUT(writer, mappings, &mapping);
	return mapping.id;
}

static uint64_t function_id(struct writer *writer, const char *name, const struct source *source)
{
	/* pprof cuts what is in brackets out of a name that equals its full name. */
	bool is_shortened = source->function && strcmp(source->function, name) != 0;
	Pprof__Function function = { MESSAGE(function) };

	function.name_text = text_index(writer, name);
	function.full_name_text = text_index(writer, is_shortened ? source->function : NULL);
	function.file_text = text_index(writer, source->file);
	if (identify(&writer->functions,
		     hash_add(hash_add(hash_word(function.name_text), function.full_name_text),
			      function.file_text),
		     &function.id))
		PUT(writer, functions, &function);
	return function.id;
}

/* Alloy tells frames apart by their addresses alone, from one profile to the next. So code that no
 * file holds, and that moves whenever it is compiled again, gets an address made of its NAMES. */
static uint64_t address_of(const struct writer *writer, uint64_t word, uint64_t names)
{
	const struct module_name *module = names_module(writer->snapshot->names, word);

	if (!module || module->generated)
		return names & MADE_UP_BITS;
	if (!writer->options.keeps_files_apart)
		return frame_offset(word);

	uint64_t file = hash_add_text(hash_add_text(0, module->path), module->build_id ?: "");

	return (file << 32 & MADE_UP_BITS) + frame_offset(word);
}

static void put_location(struct writer *writer, uint64_t word, uint64_t id)
{
	const struct names *names = writer->snapshot->names;
	size_t count = names_find(names, word)->source_count;
	SCOPED Pprof__Line *lines = NEW_ARRAY(Pprof__Line, count);
	SCOPED Pprof__Line **pointers = NEW_ARRAY(Pprof__Line *, count);
	Pprof__Location location = {
		MESSAGE(location),
		.id = id,
		.mapping = mapping_id(writer, names_module(names, word)),
		.n_lines = count,
		.lines = pointers,
	};
	uint64_t hash = 0;

	for (size_t i = 0; i < count; i++) {
		struct shown_frame frame = frame_at(names, word, i);
		SCOPED char *label = frame_label(&frame, writer->full);

		lines[i] = (Pprof__Line){ MESSAGE(line), function_id(writer, label, frame.source),
					  frame.source->line };
		pointers[i] = &lines[i];
		hash = hash_add_text(hash, frame.source->function ?: label);
		hash = hash_add(hash_add_text(hash, frame.source->file ?: ""), frame.source->line);
	}
	location.address = address_of(writer, word, hash);
	PUT(writer, locations, &location);
}

static uint64_t location_id(struct writer *writer, uint64_t word)
{
	uint64_t id;

	if (identify(&writer->locations, word, &id))
		put_location(writer, word, id);
	return id;
}

/* The location of a label that stands in the place of frames. Its key has a tag that no frame has.
 */
static uint64_t root_id(struct writer *writer, const char *label)
{
	Pprof__Line line = { MESSAGE(line), function_id(writer, label, &(struct source){ 0 }), 0 };
	Pprof__Location location = { MESSAGE(location),
				     .address = hash_add_text(0, label) & MADE_UP_BITS,
				     .n_lines = 1, .lines = (Pprof__Line *[]){ &line } };

	if (identify(&writer->locations, ~line.function, &location.id))
		PUT(writer, locations, &location);
	return location.id;
}

static void add_label(struct writer *writer, struct labels *labels, const char *key,
		      const char *foreign)
{
	SCOPED char *value = text_printable(foreign);

	if (*value)
		labels->all[labels->count++] =
			(Pprof__Label){ MESSAGE(label), .key_text = text_index(writer, key),
					.value_text = text_index(writer, value) };
}

/* In a file the pid is a number, which pprof's -tagfocus=pid=4121 needs. */
static struct labels process_labels(struct writer *writer, const struct image_facts *facts)
{
	struct labels labels = { .count = 0 };
	SCOPED char *pid = xasprintf("%d", facts->pid);

	if (writer->is_scrape) {
		add_label(writer, &labels, "view", view_types[writer->options.view].key);
		add_label(writer, &labels, "pid", pid);
	} else {
		labels.all[labels.count++] =
			(Pprof__Label){ MESSAGE(label), .key_text = text_index(writer, "pid"),
					.number = facts->pid };
	}
	add_label(writer, &labels, "process", facts->name);
	add_label(writer, &labels, "service", facts->service);
	return labels;
}

static void put_sample(struct writer *writer, const struct row *row, struct labels labels)
{
	const struct trace *trace = row->trace;
	struct cost cost = row->base ? cost_since(&row->cost, row->base) : row->cost;
	int64_t values[MEASURE_COUNT] = {
		[TOTAL_COUNT] = (int64_t)cost.total_count,
		[TOTAL_BYTES] = (int64_t)cost.total_bytes,
		[LIVE_COUNT] = (int64_t)cost.live_count,
		[LIVE_BYTES] =
			(int64_t)(writer->options.resident ? row->resident_bytes : cost.live_bytes),
		[RESIDENT_BYTES] = (int64_t)row->resident_bytes,
	};
	uint64_t locations[MAX_FRAMES + 1];
	Pprof__Label *pointers[MAX_LABELS];
	Pprof__Sample sample = {
		MESSAGE(sample),  .locations = locations, .n_values = writer->measure_count,
		.values = values, .labels = pointers,
	};

	for_each_frame(at, trace)
		locations[sample.n_locations++] = location_id(writer, at.frame);
	if (root_label(trace))
		locations[sample.n_locations++] = root_id(writer, root_label(trace));
	if (trace)
		add_label(writer, &labels, "thread", trace->thread);
	for (; sample.n_labels < labels.count; sample.n_labels++)
		pointers[sample.n_labels] = &labels.all[sample.n_labels];
	PUT(writer, samples, &sample);
}

/* Takes NULL, for none. */
static void put_comment(struct writer *writer, const char *comment)
{
	if (comment)
		PUT(writer, comment_texts, text_index(writer, comment));
}

static void put_image(struct writer *writer, const struct selected_image *selected)
{
	const struct image_snapshot *image = selected->image;
	SCOPED char *process = remark_process(image);
	SCOPED char *age = remark_scan_age(image);
	SCOPED char *accuracy = remark_accuracy(writer->snapshot, image, writer->options.view);
	SCOPED char *comment =
		xasprintf("%s of %s: %s", view_types[writer->options.view].key, process, accuracy);
	struct labels labels = process_labels(writer, &image->facts);

	put_comment(writer, comment);
	put_comment(writer, age);
	mapping_id(writer, names_module(writer->snapshot->names, image->facts.program));
	for_each_selected_row(row, &selected->views[writer->options.view])
		put_sample(writer, row, labels);
}

static Pprof__Measure measure_of(struct writer *writer, const char *name, const char *unit)
{
	return (Pprof__Measure){ MESSAGE(measure), text_index(writer, name),
				 text_index(writer, unit) };
}

static void put_head(struct writer *writer)
{
	const struct selection *selection = writer->selection;
	const struct view_type *type = &view_types[writer->options.view];
	const enum measure live = writer->options.resident ? RESIDENT_BYTES : LIVE_BYTES;
	enum measure shown = selection->sort == SORT_COUNT   ? LIVE_COUNT
			     : selection->sort == SORT_TOTAL ? TOTAL_BYTES
							     : live;
	Pprof__Measure space = measure_of(writer, "space", "bytes");
	Pprof__Profile head = {
		MESSAGE(profile),
		.wall_nanoseconds = (int64_t)writer->options.wall_time,
		.duration_nanoseconds = (int64_t)writer->options.duration,
		.period_measure = &space,
		.period = 1,
		.default_measure_text = text_index(writer, measures[shown].name),
	};

	for_each_selected_image(selected, selection) {
		if (type->from_allocator)
			head.period =
				MAX(head.period, (int64_t)selected->image->facts.sample_bytes);
		if (type->is_reserved && selected->image->has_residency &&
		    !writer->snapshot->is_comparison && !writer->is_scrape)
			writer->measure_count = MEASURE_COUNT;
	}
	put(writer, &head);
	for (size_t i = 0; i < writer->measure_count; i++) {
		enum measure kind = i == LIVE_BYTES ? live : i;
		Pprof__Measure measure =
			measure_of(writer, measures[kind].name, measures[kind].unit);

		PUT(writer, measures, &measure);
	}
}

static void write_profile(FILE *stream, const struct selection *selection, struct writer *writer)
{
	SCOPED_FILE FILE *packed = gzip_open(stream);
	SCOPED char *left_out = remark_left_out(selection->snapshot);

	writer->stream = packed;
	writer->selection = selection;
	writer->snapshot = selection->snapshot;
	writer->measure_count = RESIDENT_BYTES;
	text_index(writer, "");
	put_head(writer);
	if (writer->snapshot->is_comparison)
		put_comment(writer, "the values are changes since a base profile");
	for_each_selected_image(selected, selection)
		if (image_has_view(selected->image, writer->options.view) && !ferror(stream))
			put_image(writer, selected);
	put_comment(writer, left_out);
	for (size_t i = 0; i < selection->note_count; i++)
		put_comment(writer, selection->notes[i]);
	hash_table_clear(&writer->texts);
	hash_table_clear(&writer->functions);
	hash_table_clear(&writer->mappings);
	hash_table_clear(&writer->locations);
}

void pprof_write(FILE *stream, const struct selection *selection, const struct report_style *style)
{
	const struct snapshot *snapshot = selection->snapshot;
	struct writer writer = {
		.options.view = selection_main_view(selection),
		.options.wall_time = snapshot->wall_time * SECOND,
		.full = style->full,
	};

	if (snapshot->is_comparison && snapshot->base_time < snapshot->wall_time)
		writer.options.duration = writer.options.wall_time - snapshot->base_time * SECOND;
	write_profile(stream, selection, &writer);
}

void pprof_write_scrape(FILE *stream, const struct selection *selection,
			const struct pprof_scrape *scrape)
{
	write_profile(stream, selection, &(struct writer){ .options = *scrape, .is_scrape = true });
}
