#include "user/profile/scan.h"

#include "user/profile/region_copies.h"

#include <math.h>

#define MAX_STACK_GROWTH (128 * MIB) /* the kernel maps nothing this close below it */

struct sampler {
	struct scan *scan;
	struct image *image;
	uint64_t stride, since_sample; /* in bytes of heap */
};

/* Large blocks stand for themselves. Of the rest, one is taken every `stride` bytes. */
static void sample_block(void *context, struct block *block)
{
	struct sampler *sampler = context;
	uint64_t weight = (uint64_t)block->size * block->weight;

	if (weight < sampler->stride) {
		sampler->since_sample += weight;
		if (sampler->since_sample < sampler->stride)
			return;
		sampler->since_sample -= sampler->stride;
		weight = sampler->stride;
	}
	if (!weight || !block_is_in_place(block))
		return;
	*APPEND(sampler->scan->blocks, sampler->scan->block_count) = (struct block_sample){
		.start = block->address,
		.end = block->address + block->size,
		.weight = weight,
		.stack = stacks_handle(sampler->image->stacks, block->stack),
	};
	regions_note_block(&sampler->image->regions, block->address);
}

void scan_begin(struct scan *scan, struct image *image)
{
	const struct cost *heap = &image->views[VIEW_HEAP].cost;
	struct sampler sampler = {
		.scan = scan,
		.image = image,
		.stride = heap->live_count > BLOCK_SAMPLES ? heap->live_bytes / BLOCK_SAMPLES : 0,
	};

	*scan = (struct scan){ .has_every_block = !sampler.stride };
	if (image->blocks)
		live_blocks_visit(image->blocks, sample_block, &sampler);
	scan->regions = regions_copy(&image->regions, &scan->region_count);
	scan->at_start = image->regions.at_start;
}

void scan_deinit(struct scan *scan)
{
	for (size_t i = 0; i < scan->region_count; i++)
		file_name_release(scan->regions[i].file);
	free(scan->regions);
	free(scan->in_use);
	free(scan->blocks);
	*scan = (struct scan){ 0 };
}

DEFINE_ORDER(by_start, struct block_sample, it->start)

DEFINE_ORDER(by_stack, struct block_sample, it->stack)

void scan_conclude(struct scan *scan)
{
	SORT(scan->blocks, scan->block_count, by_stack);
}

void scan_prepare(struct scan *scan)
{
	scan->in_use = xcalloc(scan->region_count, sizeof(*scan->in_use));
	SORT(scan->blocks, scan->block_count, by_start);
}

/* Returns the bytes of heap that the span stands for. */
static double add_to_blocks(struct scan *scan, uint64_t start, uint64_t end, enum page_state state)
{
	double bytes = 0;

	while (scan->next_block < scan->block_count && scan->blocks[scan->next_block].end <= start)
		scan->next_block++;
	for (size_t i = scan->next_block; i < scan->block_count && scan->blocks[i].start < end;
	     i++) {
		struct block_sample *block = &scan->blocks[i];
		uint64_t from = MAX(start, block->start), to = MIN(end, block->end);
		double share = (double)(to - MIN(from, to)) / (double)(block->end - block->start);

		*(state == PAGE_SWAPPED ? &block->swapped_share : &block->resident_share) +=
			(float)share;
		bytes += share * (double)block->weight;
	}
	return bytes;
}

/* The main thread's stack grows down without a system call. Any other has a guard below it. */
static void add_stack_growth(struct scan *scan, uint64_t start, uint64_t end)
{
	if (scan->next_region == scan->region_count)
		return;

	const struct region *above = &scan->regions[scan->next_region];

	if (above->kind == MEMORY_THREAD_STACK && above->stack == BEFORE_TRACING &&
	    start < above->start && above->start - start <= MAX_STACK_GROWTH)
		scan->sums.held[HOLDER_PROGRAM] += (int64_t)(MIN(end, above->start) - start);
}

void scan_add_run(void *context, uint64_t start, uint64_t end, enum page_state state)
{
	struct scan *scan = context;
	const struct region *regions = scan->regions;

	while (scan->next_region < scan->region_count && regions[scan->next_region].end <= start)
		scan->next_region++;
	if (state == PAGE_ANONYMOUS)
		add_stack_growth(scan, start, end);
	for (size_t i = scan->next_region; i < scan->region_count && regions[i].start < end; i++) {
		const struct region *region = &regions[i];
		uint64_t from = MAX(start, region->start), to = MIN(end, region->end);
		int64_t bytes = (int64_t)((to - from) * region->weight);
		double in_blocks = add_to_blocks(scan, from, to, state);
		enum holder holder = holder_of(region->kind, region->is_block);

		scan->in_use[i][state] += to - from;
		if (state != PAGE_SWAPPED && region->stack == BEFORE_TRACING)
			scan->sums.older[kind_of_pages(region->kind, state)] += bytes;
		if (state == PAGE_ANONYMOUS) {
			scan->sums.held[holder] += bytes;
			scan->in_blocks[holder] += in_blocks;
		}
	}
}

/* The regions may have changed during the scan, so each takes what was found at its addresses. One
 * that lies where there was none keeps what it has: mremap may have brought that along. */
static void keep_in_range(struct scan *scan, struct range *range)
{
	double bytes[PAGE_STATE_COUNT] = { 0 };
	bool was_scanned = false;

	while (scan->next_region < scan->region_count &&
	       scan->regions[scan->next_region].end <= range->start)
		scan->next_region++;
	for (size_t i = scan->next_region;
	     i < scan->region_count && scan->regions[i].start < range->end; i++) {
		const struct region *region = &scan->regions[i];
		double overlap =
			(double)(MIN(range->end, region->end) - MAX(range->start, region->start)) /
			(double)(region->end - region->start);

		for (enum page_state state = 0; state < PAGE_STATE_COUNT; state++)
			bytes[state] += overlap * (double)scan->in_use[i][state];
		was_scanned = true;
	}
	for (enum page_state state = 0; was_scanned && state < PAGE_STATE_COUNT; state++)
		range->shares[state] = (float)(bytes[state] / (double)(range->end - range->start));
}

static void keep_in_regions(struct scan *scan, struct image *image)
{
	struct stacks *stacks = image->stacks;
	const uint64_t page_size = image->regions.page_size;

	for_each_stack(index, stacks, &image->views[VIEW_PAGES])
		stacks->entries[index].resident_bytes = stacks->entries[index].swapped_bytes = 0;
	scan->next_region = 0;
	for_each_range(range, &image->regions.ranges) {
		uint64_t length = (range->end - range->start) * range->weight;
		struct stack *stack = &stacks->entries[range->stack];

		keep_in_range(scan, range);
		if (range->stack == BEFORE_TRACING)
			continue;
		stack->resident_bytes +=
			share_of_pages(length, range->shares[PAGE_ANONYMOUS], page_size) +
			share_of_pages(length, range->shares[PAGE_BACKED], page_size);
		stack->swapped_bytes +=
			share_of_pages(length, range->shares[PAGE_SWAPPED], page_size);
	}
}

/* The samples of some blocks, in bytes of heap. */
struct tally {
	double all, resident, swapped;
};

static void tally_add(struct tally *tally, const struct block_sample *block)
{
	tally->all += (double)block->weight;
	tally->resident += (double)block->weight * fmin(block->resident_share, 1);
	tally->swapped += (double)block->weight * fmin(block->swapped_share, 1);
}

static void apply_tally(struct stack *stack, const struct tally *tally)
{
	double scale = tally->all > 0 ? (double)stack->cost.live_bytes / tally->all : 0;

	stack->resident_bytes = (uint64_t)llround(tally->resident * scale);
	stack->swapped_bytes = (uint64_t)llround(tally->swapped * scale);
}

/* A stack is taken to be as resident as its samples are. One that is too small to have any is
 * taken to be like the small blocks of the whole heap. */
static void keep_in_heap(struct scan *scan, struct image *image)
{
	struct stacks *stacks = image->stacks;
	struct view *heap = &image->views[VIEW_HEAP];
	struct tally small = { 0 }, own = { 0 };

	for (size_t i = 0; i < scan->block_count; i++)
		if (scan->blocks[i].weight > scan->blocks[i].end - scan->blocks[i].start)
			tally_add(&small, &scan->blocks[i]);
	for_each_stack(index, stacks, heap) {
		struct stack *stack = &stacks->entries[index];

		/* If every block was looked at, a stack without one has only just got its blocks,
		 * or has them in realloc. Then the last figures are the best. */
		if (!scan->has_every_block || !stack->cost.live_bytes)
			apply_tally(stack, &small);
	}
	for (size_t i = 0; i < scan->block_count; i++) {
		uint32_t handle = scan->blocks[i].stack;

		tally_add(&own, &scan->blocks[i]);
		if (i + 1 < scan->block_count && scan->blocks[i + 1].stack == handle)
			continue;

		struct stack *stack = stacks_find(stacks, heap, handle);

		if (stack)
			apply_tally(stack, &own);
		own = (struct tally){ 0 };
	}
}

void scan_start_account(struct scan *scan, struct image *image, const struct memory_size *size)
{
	image->regions.at_start = scan->at_start = scan->sums;
	image->residency.start = *size;
	image->facts.anonymous_at_start = size->anonymous_bytes;
}

void scan_keep(struct scan *scan, struct image *image, const struct memory_size *size,
	       uint64_t time)
{
	int64_t change[HOLDER_COUNT], in_blocks[HOLDER_COUNT];

	for (enum holder holder = 0; holder < HOLDER_COUNT; holder++) {
		change[holder] = scan->sums.held[holder] - scan->at_start.held[holder];
		in_blocks[holder] = llround(scan->in_blocks[holder]);
	}

	/* A block that replaces an older one in realloc adds only the difference to the heap. Those
	 * with a mapping to themselves are known at their old size already. */
	if (image->older)
		in_blocks[HOLDER_ALLOCATOR] -=
			MIN((int64_t)image->older->reallocated_within, in_blocks[HOLDER_ALLOCATOR]);
	image->residency = (struct residency){
		.time = time,
		.start = image->residency.start,
		.size = *size,
		.heap = change[HOLDER_BLOCK] + in_blocks[HOLDER_ALLOCATOR] +
			in_blocks[HOLDER_PROGRAM],
		.allocator = change[HOLDER_ALLOCATOR] - in_blocks[HOLDER_ALLOCATOR],
		.mappings = change[HOLDER_PROGRAM] - in_blocks[HOLDER_PROGRAM],
		.older_blocks = change[HOLDER_BLOCK],
	};
	keep_in_regions(scan, image);
	/* Once the probes are off, the heap's figures stay as they were. */
	if (image->blocks)
		keep_in_heap(scan, image);
}
