#include "user/profile/unprobed_growth.h"

#include "user/base/text.h"

/* Less than this is noise: the first use of static data, and the like. */
#define MIN_GROWTH (256 * KIB)
#define MIN_HIDDEN_GROWTH MIB
#define MIN_OPAQUE_GROWTH (4 * MIB)

/* A program that is followed from its start fills its fixed buffers too, and many need no heap. */
#define MAX_FIXED_BUFFERS (4 * MIB)

/* The code that a program runs for the first time is read from its files. */
#define MAX_FIRST_CODE (4 * MIB)

/* Growth of unknown code counts once it is this many times the heap's peak. */
#define OPAQUE_FACTOR 4

/* A heap with nothing live is empty, unless its peak was more than this part of the growth. */
#define EMPTY_SHARE 16

/* What an allocator may have resident for itself, and what it may add to a block. */
#define ALLOCATOR_BASE_BYTES (8 * MIB)
#define BLOCK_OVERHEAD 64

/* The chance that this many times the mean distance goes by without a sample is 1 in 3,000. */
#define UNSAMPLED_DISTANCES 8

/* A thread is taken to have used this part of its stack, where that can no longer be read. */
#define USED_STACK_SHARE 32

struct share {
	uint64_t bytes;
	uint64_t largest; /* of its contributions, which is the one that SOURCE is of */
	struct memory_source source;
};

/* The figures are what has become resident. For a process that has ended without a recent scan they
 * start as what was reserved, and are then cut down to the growth that the kernel counted. */
struct survey {
	const struct snapshot *snapshot;
	const struct image_snapshot *image;
	struct share shares[SOURCE_KIND_COUNT];
	uint64_t stack_bytes;	/* reserved */
	uint64_t shared_bytes;	/* that have become resident */
	uint64_t older_bytes;	/* anonymous, and without a stack */
	uint64_t outside_bytes; /* of the rows, not counting what probed allocators have mapped */
};

static void add_share(struct survey *survey, struct memory_source source, uint64_t bytes)
{
	struct share *share = &survey->shares[source.kind];

	share->bytes += bytes;
	if (bytes > share->largest) {
		share->largest = bytes;
		share->source = source;
	}
}

static uint64_t size_of(const struct image_snapshot *image, const struct part *part)
{
	return image_knows_residency(image) ? part->resident_bytes : part->reserved_bytes;
}

static uint64_t older_growth(const struct image_snapshot *image, enum memory_kind kind)
{
	return excess(size_of(image, &image->before_tracing[kind]),
		      image_knows_residency(image) ? image->account.older_at_start[kind] : 0);
}

static uint64_t bytes_of_kind(const struct image_snapshot *image, const struct row *row,
			      enum memory_kind kind)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < row->part_count; i++)
		if (row->parts[i].kind == kind)
			bytes += size_of(image, &row->parts[i]);
	return bytes;
}

static void survey_part(struct survey *survey, const struct part *part)
{
	uint64_t bytes = size_of(survey->image, part);

	if (part->kind == MEMORY_THREAD_STACK)
		survey->stack_bytes += part->reserved_bytes;
	else if (part->kind == MEMORY_ALLOCATOR)
		survey->shares[SOURCE_PROBED].bytes += bytes;
	else if (part->kind == MEMORY_ANONYMOUS)
		survey->outside_bytes += bytes;
	else if (part->kind == MEMORY_SHARED && image_knows_residency(survey->image))
		survey->shared_bytes += bytes;
	/* A library's static data, whose stack is only the dynamic linker's. */
	else if (part->kind == MEMORY_LIBRARY && !part->file)
		survey->older_bytes += bytes;
}

static void survey_kinds(struct survey *survey)
{
	const struct image_snapshot *image = survey->image;

	survey->stack_bytes = image->before_tracing[MEMORY_THREAD_STACK].reserved_bytes;
	survey->shared_bytes =
		image_knows_residency(image) ? older_growth(image, MEMORY_SHARED) : 0;
	survey->older_bytes = older_growth(image, MEMORY_ANONYMOUS);
	/* A block that is older than the trace explains its own growth. */
	survey->shares[SOURCE_PROBED_OLDER].bytes =
		excess(older_growth(image, MEMORY_ALLOCATOR), MAX(image->account.older_blocks, 0));
	for_each_row(row, &image->views[VIEW_PAGES])
		for (uint32_t i = 0; i < row->part_count; i++)
			survey_part(survey, &row->parts[i]);
	/* The kernel's own buffers are shared too, but it counts them as files. */
	survey->shared_bytes = MIN(survey->shared_bytes, (uint64_t)MAX(image->account.shared, 0));
}

static uint64_t anonymous_growth(const struct survey *survey)
{
	const struct image_snapshot *image = survey->image;
	uint64_t growth =
		excess(image->facts.size.anonymous_bytes, image->facts.anonymous_at_start);

	return image_knows_residency(image)
		       ? growth
		       : excess(growth, survey->stack_bytes / USED_STACK_SHARE);
}

static void survey_sources(struct survey *survey, source_finder *find, void *context)
{
	uint64_t noise = survey->image->facts.from_start ? MAX_FIXED_BUFFERS : MIN_GROWTH;

	if (MIN(survey->older_bytes, anonymous_growth(survey)) >= noise)
		add_share(survey, find(context, NULL), survey->older_bytes);
	if (survey->outside_bytes < MIN_GROWTH)
		return;
	for_each_row(row, &survey->image->views[VIEW_PAGES]) {
		uint64_t bytes = bytes_of_kind(survey->image, row, MEMORY_ANONYMOUS);

		if (bytes)
			add_share(survey, find(context, row->trace), bytes);
	}
}

/* The most that the heap can have been, given what sampling may have missed. */
static uint64_t heap_peak(const struct image_snapshot *image)
{
	return image->views[VIEW_HEAP].cost.peak_bytes +
	       UNSAMPLED_DISTANCES * image->facts.sample_bytes;
}

/* What the probed allocators are likely to have resident, where that can no longer be read. */
static uint64_t likely_in_heap(const struct survey *survey)
{
	const struct cost *cost = &survey->image->views[VIEW_HEAP].cost;
	uint64_t mean_size = cost->total_count ? cost->total_bytes / cost->total_count : 0;
	uint64_t peak_count = MIN(cost->total_count, cost->peak_bytes / (mean_size ?: 1));

	return MIN(2 * heap_peak(survey->image) + BLOCK_OVERHEAD * peak_count,
		   survey->shares[SOURCE_PROBED].bytes + survey->shares[SOURCE_PROBED_OLDER].bytes);
}

/* Where memory was mapped in place of other memory, or was only reserved, the shares add up to
 * more than the growth. The heap takes its likely part first, and then the others in order. */
static void fit_shares(struct survey *survey)
{
	static const enum source_kind order[] = {
		SOURCE_HIDDEN, SOURCE_RUNTIME, SOURCE_PROGRAM,
		SOURCE_OPAQUE, SOURCE_PROBED,  SOURCE_PROBED_OLDER,
	};
	bool is_known = image_knows_residency(survey->image);
	uint64_t growth = anonymous_growth(survey);
	uint64_t heap = is_known ? 0 : MIN(growth, likely_in_heap(survey)), left = growth - heap;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		uint64_t *bytes = &survey->shares[order[i]].bytes;

		left += order[i] == SOURCE_PROBED ? heap : 0;
		*bytes = MIN(*bytes, left);
		left -= is_known ? 0 : *bytes;
	}
}

/* The most that the calls which were seen can have made resident. Each thread may have huge pages
 * of its own in the allocator, for which half the size of its stack is allowed. */
static uint64_t most_for_calls(const struct survey *survey)
{
	const struct image_facts *facts = &survey->image->facts;
	const struct cost *cost = &survey->image->views[VIEW_HEAP].cost;

	if (!cost->total_count && !facts->from_start && !facts->sample_bytes)
		return 0;
	return ALLOCATOR_BASE_BYTES + survey->stack_bytes / 2 + 2 * cost->total_bytes +
	       BLOCK_OVERHEAD * cost->total_count + UNSAMPLED_DISTANCES * facts->sample_bytes;
}

static uint64_t sum_of_shares(const struct survey *survey)
{
	uint64_t sum = 0;

	for (enum source_kind kind = 0; kind < SOURCE_KIND_COUNT; kind++)
		sum += survey->shares[kind].bytes;
	return sum;
}

/* Whether the heap view's figures are meant to be of the whole heap, up to now. */
static bool heap_is_comparable(const struct survey *survey)
{
	return !survey->snapshot->sizes_limited && survey->snapshot->sample_rate <= 1 &&
	       !survey->image->facts.probes_off;
}

static bool heap_is_empty(const struct survey *survey)
{
	const struct cost *cost = &survey->image->views[VIEW_HEAP].cost;

	return image_has_view(survey->image, VIEW_HEAP) && heap_is_comparable(survey) &&
	       !cost->live_count &&
	       cost->peak_bytes <= (sum_of_shares(survey) + survey->shared_bytes) / EMPTY_SHARE;
}

static bool counts(const struct survey *survey, enum source_kind kind)
{
	const struct image_snapshot *image = survey->image;
	uint64_t bytes = survey->shares[kind].bytes;
	bool is_empty = heap_is_empty(survey);

	switch (kind) {
	case SOURCE_HIDDEN:
		return is_empty || bytes >= MIN_HIDDEN_GROWTH;
	case SOURCE_OPAQUE:
		return is_empty || (heap_is_comparable(survey) && bytes >= MIN_OPAQUE_GROWTH &&
				    bytes / OPAQUE_FACTOR > heap_peak(image));
	case SOURCE_PROBED:
		return heap_is_comparable(survey) && (is_empty || !image->facts.untraced) &&
		       bytes > most_for_calls(survey);
	case SOURCE_PROBED_OLDER:
		return is_empty && bytes > most_for_calls(survey);
	case SOURCE_RUNTIME:
		/* Its few calls of malloc may all have been passed over. */
		return is_empty && !image->facts.sample_bytes;
	default:
		return is_empty;
	}
}

static void name_suspect(struct unprobed_growth *growth, const struct memory_source *source)
{
	if (!source->path)
		return;

	SCOPED char *file = text_printable(path_name(source->path));

	text_copy(growth->file, sizeof(growth->file), file);
	text_copy(growth->allocator, sizeof(growth->allocator), source->allocator ?: "");
}

/* The account of a process that has only just been found may not have begun. */
static bool has_start(const struct image_snapshot *image)
{
	return image->account.start.rss_bytes || image->facts.from_start;
}

static struct unprobed_growth growth_of_shares(const struct survey *survey, source_finder *find,
					       void *context)
{
	const struct image_snapshot *image = survey->image;
	const struct view_snapshot *heap = &image->views[VIEW_HEAP];
	const struct share *suspect = NULL;
	uint64_t bytes = has_start(image) && heap_is_empty(survey) ? survey->shared_bytes : 0;

	for (enum source_kind kind = 0; kind < SOURCE_KIND_COUNT; kind++) {
		const struct share *share = &survey->shares[kind];

		if (!counts(survey, kind))
			continue;
		bytes += excess(share->bytes, kind == SOURCE_PROBED ? heap->cost.live_bytes : 0);
		if (!suspect || share->bytes > suspect->bytes)
			suspect = share;
	}

	struct unprobed_growth growth = { .bytes = bytes < MIN_GROWTH ? 0 : bytes };

	if (!growth.bytes || !suspect)
		return growth;

	/* What an allocator or the break has mapped was never asked about. */
	struct memory_source source = suspect->largest ? suspect->source : find(context, NULL);

	if (suspect->largest || source.kind == SOURCE_PROBED ||
	    (source.kind == SOURCE_OPAQUE && !image_has_view(image, VIEW_HEAP)))
		name_suspect(&growth, &source);
	return growth;
}

static const char *place_of_anonymous_growth(const struct image_snapshot *image, uint64_t bytes)
{
	uint64_t stack_bytes = older_growth(image, MEMORY_THREAD_STACK);

	if (!image_knows_residency(image))
		return "anonymous or shared memory";
	for_each_row(row, &image->views[VIEW_PAGES])
		stack_bytes += bytes_of_kind(image, row, MEMORY_THREAD_STACK);
	if (image->account.older_blocks > (int64_t)bytes / 2)
		return "blocks older than the trace";
	if (image->account.allocator > (int64_t)bytes / 2)
		return "the allocator's own memory";
	return stack_bytes > bytes / 2 ? "thread stacks" : "anonymous or shared memory";
}

/* An allocator can also live on a stack or in a file, and older blocks can fill. So beside an empty
 * heap, any growth counts that is more than starting up and the calls that were seen can explain.
 */
static struct unprobed_growth growth_beside_empty_heap(const struct survey *survey)
{
	const struct image_snapshot *image = survey->image;
	const struct cost *cost = &image->views[VIEW_HEAP].cost;
	const struct memory_size *start = &image->account.start, size = image->facts.size;
	uint64_t anonymous = excess(memory_in_use(&size), memory_in_use(start));
	uint64_t files = excess(memory_size_of_files(&size), memory_size_of_files(start));
	uint64_t explained = (image->facts.from_start ? MAX_FIXED_BUFFERS : MIN_GROWTH) +
			     (cost->total_count ? ALLOCATOR_BASE_BYTES : 0);
	struct unprobed_growth growth = { 0 };

	anonymous = anonymous > explained ? anonymous : 0;
	files = files > MAX_FIRST_CODE ? files : 0;
	if (!has_start(image) || !image_has_view(image, VIEW_HEAP) || !heap_is_comparable(survey) ||
	    image->facts.sample_bytes || cost->live_count ||
	    cost->peak_bytes >= (anonymous + files) / EMPTY_SHARE)
		return growth;
	growth.bytes = anonymous + files;
	text_copy(growth.place, sizeof(growth.place),
		  files > anonymous ? "mapped files" : place_of_anonymous_growth(image, anonymous));
	return growth;
}

void unprobed_judge(const struct snapshot *snapshot, struct image_snapshot *image,
		    source_finder *find, void *context)
{
	struct view_snapshot *heap = &image->views[VIEW_HEAP];
	struct survey survey = { .snapshot = snapshot, .image = image };

	survey_kinds(&survey);
	if (anonymous_growth(&survey) >= MIN_GROWTH)
		survey_sources(&survey, find, context);
	fit_shares(&survey);
	heap->unprobed = growth_of_shares(&survey, find, context);
	if (!heap->unprobed.bytes)
		heap->unprobed = growth_beside_empty_heap(&survey);
	heap->losses.counts[LOSS_COVERAGE] += heap->unprobed.bytes != 0;
}
