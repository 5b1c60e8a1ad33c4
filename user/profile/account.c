#include "user/profile/account.h"

#define MAX_STACK_GROWTH (128 * MIB) /* the kernel maps nothing this close below it */

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct block_sample *)left)->start,
		       ((const struct block_sample *)right)->start);
}

void account_begin(struct account_builder *builder, struct image_snapshot *image)
{
	*builder = (struct account_builder){ .image = image };
	image->resident = NEW_ARRAY(uint64_t, image->region_count);
	SORT(image->samples, image->sample_count, by_start);
}

static void add_to_blocks(struct account_builder *builder, uint64_t start, uint64_t end,
			  enum memory_kind kind)
{
	const struct block_sample *samples = builder->image->samples;
	size_t count = builder->image->sample_count;

	while (builder->next_sample < count && samples[builder->next_sample].end <= start)
		builder->next_sample++;
	for (size_t i = builder->next_sample; i < count && samples[i].start < end; i++) {
		uint64_t from = MAX(start, samples[i].start), to = MIN(end, samples[i].end);

		if (from < to)
			builder->heap_bytes[kind] += (double)samples[i].weight *
						     (double)(to - from) /
						     (double)(samples[i].end - samples[i].start);
	}
}

/* The main thread's stack grows down without a system call. Any other has a guard below it. */
static void add_stack_growth(struct account_builder *builder, uint64_t start, uint64_t end)
{
	struct image_snapshot *image = builder->image;
	const struct region *above = &image->regions[builder->next_region];

	if (builder->next_region < image->region_count && above->kind == MEMORY_THREAD_STACK &&
	    above->stack == BEFORE_TRACING && start < above->start &&
	    above->start - start <= MAX_STACK_GROWTH)
		builder->residency.bytes[above->kind] += MIN(end, above->start) - start;
}

void account_add_run(void *context, uint64_t start, uint64_t end)
{
	struct account_builder *builder = context;
	struct image_snapshot *image = builder->image;
	const struct region *regions = image->regions;

	while (builder->next_region < image->region_count &&
	       regions[builder->next_region].end <= start)
		builder->next_region++;
	add_stack_growth(builder, start, end);
	for (size_t i = builder->next_region; i < image->region_count && regions[i].start < end;
	     i++) {
		uint64_t from = MAX(start, regions[i].start), to = MIN(end, regions[i].end);

		image->resident[i] += to - from;
		builder->residency.bytes[regions[i].kind] += (to - from) * regions[i].weight;
		if (regions[i].stack == BEFORE_TRACING)
			builder->residency.older_bytes[regions[i].kind] +=
				(to - from) * regions[i].weight;
		add_to_blocks(builder, from, to, regions[i].kind);
	}
}

static int64_t *term_for(struct rss_account *account, enum memory_kind kind)
{
	if (kind == MEMORY_ALLOCATOR)
		return &account->allocator;
	return kind == MEMORY_FILE || kind == MEMORY_LIBRARY ? &account->files : &account->mappings;
}

void account_finish(struct account_builder *builder, const struct residency *at_start)
{
	struct image_snapshot *image = builder->image;
	struct rss_account *account = &image->account;

	*account = (struct rss_account){
		.rss_at_start = at_start->rss_bytes,
		.unexplained = (int64_t)(image->facts.rss_bytes - at_start->rss_bytes),
		.knows_older = true,
	};
	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		int64_t change = (int64_t)(builder->residency.bytes[kind] - at_start->bytes[kind]);
		int64_t heap = (int64_t)(builder->heap_bytes[kind] + 0.5);

		account->older_at_start[kind] = at_start->older_bytes[kind];
		account->heap += heap;
		*term_for(account, kind) += change - heap;
		account->unexplained -= change;
	}
	image->has_residency = true;
}
