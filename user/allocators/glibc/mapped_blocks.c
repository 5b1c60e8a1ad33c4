#include "user/allocators/glibc/mapped_blocks.h"

/* glibc itself maps no more blocks than this, unless it is told to. */
#define MAX_READS 65536

/* What glibc puts before a block. The low bits of the size are flags. */
struct chunk_header {
	uint64_t offset; /* of the chunk in its mapping; bit 0 may say that it has huge pages */
	uint64_t size;
};

#define CHUNK_FLAGS 15
#define CHUNK_IS_MAPPED 2

void mapped_blocks_deinit(struct mapped_blocks *blocks)
{
	memory_close(blocks->memory);
	free(blocks->all);
}

/* The length of the mapping whose header is at ADDRESS, if that fits in ROOM; else 0. */
static uint64_t length_at(struct mapped_blocks *blocks, uint64_t address, uint64_t room)
{
	struct chunk_header header;

	if (!blocks->reads++)
		blocks->memory = memory_open(blocks->process);
	if (blocks->reads > MAX_READS ||
	    !memory_read(blocks->memory, address, &header, sizeof(header)) || header.offset > 1 ||
	    (header.size & CHUNK_FLAGS) != CHUNK_IS_MAPPED)
		return 0;

	uint64_t size = header.size - CHUNK_IS_MAPPED;

	/* Newer versions leave the length of a header out of the size. */
	if (size % page_bytes())
		size += sizeof(header);
	return size % page_bytes() == 0 && size <= room ? size : 0;
}

/* An allocator's region that has no stack is the break or an arena, which hold no such blocks. */
static bool may_hold_blocks(const struct region *region)
{
	return region->kind ==
	       (region->stack == BEFORE_TRACING ? MEMORY_ANONYMOUS : MEMORY_ALLOCATOR);
}

/* To read a page that is swapped out brings it back, so that is done only where a header is likely.
 */
static void search(struct mapped_blocks *blocks, const struct region *region, uint64_t start,
		   uint64_t end, bool follows_gap)
{
	uint64_t last_end = blocks->count ? blocks->all[blocks->count - 1].end : 0;
	uint64_t at = MAX(start, last_end), length;

	if (!follows_gap && at != last_end && at != region->start)
		return;
	for (; at < end && (length = length_at(blocks, at, region->end - at)); at += length) {
		if (!blocks->count || blocks->all[blocks->count - 1].end != at)
			APPEND(blocks->all, blocks->count)->start = at;
		blocks->all[blocks->count - 1].end = at + length;
	}
}

void mapped_blocks_add_run(struct mapped_blocks *blocks, uint64_t start, uint64_t end,
			   enum page_state state)
{
	const struct region *regions = blocks->regions;
	bool follows_gap = state == PAGE_ANONYMOUS && start != blocks->last_run_end;

	blocks->last_run_end = end;
	while (blocks->next_region < blocks->region_count &&
	       regions[blocks->next_region].end <= start)
		blocks->next_region++;
	for (size_t i = blocks->next_region; i < blocks->region_count && regions[i].start < end;
	     i++)
		if (state != PAGE_BACKED && may_hold_blocks(&regions[i]))
			search(blocks, &regions[i], MAX(start, regions[i].start),
			       MIN(end, regions[i].end), follows_gap);
}
