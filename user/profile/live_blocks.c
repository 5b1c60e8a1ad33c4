#include "user/profile/live_blocks.h"

#include <string.h>

#define MAX_SEGMENT_BYTES (96 * KIB)
#define MIN_SEGMENT_SLOTS 64
#define MIN_SEGMENTS 32 /* in a whole budget, so that it can be shared out finely */
#define MAX_DEPTH 24

/* An open-addressed table of the blocks whose hashes share their low `depth` bits. */
struct segment {
	uint32_t count;
	uint16_t depth;
	uint16_t level; /* of thinning */
	struct block slots[];
};

struct live_blocks {
	struct segment **directory; /* by the low bits of the hash */
	uint32_t directory_size;
	uint32_t slot_count, capacity; /* of each segment */
	struct budget *budget;
	block_observer *observer;
	void *context;
	uint64_t random;
	uint64_t thinned;
};

static size_t segment_bytes(uint32_t slot_count)
{
	return sizeof(struct segment) + slot_count * sizeof(struct block);
}

static uint32_t capacity_of(uint32_t slot_count)
{
	return slot_count * 4 / 5;
}

static uint32_t slots_per_segment(const struct budget *budget)
{
	size_t limit = budget->total ? budget->total->limit : budget->limit;

	return MAX(MIN(limit / MIN_SEGMENTS, MAX_SEGMENT_BYTES) / sizeof(struct block),
		   MIN_SEGMENT_SLOTS);
}

/* When the total is tight, the largest table would only have to give back what it took. */
static bool may_grow(const struct budget *budget)
{
	return budget->used + 2 * segment_bytes(slots_per_segment(budget)) <= budget->limit &&
	       (!budget->total || budget->used < budget->total->fair_share ||
		!total_budget_is_tight(budget->total));
}

struct live_blocks *live_blocks_create(struct budget *budget, uint64_t seed,
				       block_observer *observer, void *context)
{
	struct live_blocks *blocks = NEW(struct live_blocks);

	*blocks = (struct live_blocks){
		.directory = budget_overdraw(budget, sizeof(struct segment *)),
		.directory_size = 1,
		.slot_count = MIN_SEGMENT_SLOTS,
		.budget = budget,
		.observer = observer,
		.context = context,
		.random = seed,
	};
	blocks->capacity = capacity_of(blocks->slot_count);
	blocks->directory[0] = budget_overdraw(budget, segment_bytes(blocks->slot_count));
	return blocks;
}

/* A segment stands in the directory once for each value of the bits that it ignores. */
static bool is_first_entry(const struct live_blocks *blocks, uint32_t index)
{
	return index >> blocks->directory[index]->depth == 0;
}

void live_blocks_destroy(struct live_blocks *blocks)
{
	if (!blocks)
		return;
	for (uint32_t i = blocks->directory_size; i--;)
		if (is_first_entry(blocks, i))
			budget_free(blocks->budget, blocks->directory[i],
				    segment_bytes(blocks->slot_count));
	budget_free(blocks->budget, blocks->directory,
		    blocks->directory_size * sizeof(struct segment *));
	free(blocks);
}

static struct segment *segment_of(const struct live_blocks *blocks, uint64_t hash)
{
	return blocks->directory[hash & (blocks->directory_size - 1)];
}

static uint32_t home_of(const struct live_blocks *blocks, uint64_t hash)
{
	return (hash >> 32) * blocks->slot_count >> 32;
}

static uint32_t after(const struct live_blocks *blocks, uint32_t slot)
{
	return slot + 1 == blocks->slot_count ? 0 : slot + 1;
}

/* The slot of ADDRESS, or the empty one where it would go. */
static struct block *find_slot(const struct live_blocks *blocks, uint64_t address)
{
	uint64_t hash = hash_word(address);
	struct block *slots = segment_of(blocks, hash)->slots;
	uint32_t slot = home_of(blocks, hash);

	while (slots[slot].address && slots[slot].address != address)
		slot = after(blocks, slot);
	return &slots[slot];
}

static void place(struct live_blocks *blocks, const struct block *block)
{
	*find_slot(blocks, block->address) = *block;
	segment_of(blocks, hash_word(block->address))->count++;
}

/* Closes the gap, so that lookups need no tombstones. */
static void empty_slot(const struct live_blocks *blocks, struct segment *segment, uint32_t gap)
{
	struct block *slots = segment->slots;

	for (uint32_t slot = after(blocks, gap); slots[slot].address; slot = after(blocks, slot)) {
		uint32_t home = home_of(blocks, hash_word(slots[slot].address));

		/* Unsigned differences measure the way round the table. */
		if (slot - home >= slot - gap) {
			slots[gap] = slots[slot];
			gap = slot;
		}
	}
	slots[gap].address = 0;
	segment->count--;
}

/* Takes every block out and puts it where it now belongs, at the segment's level. */
static void rebuild(struct live_blocks *blocks, struct segment *segment)
{
	size_t bytes = blocks->slot_count * sizeof(struct block);
	SCOPED struct block *old = xmemdup(segment->slots, bytes, bytes);

	memset(segment->slots, 0, bytes);
	segment->count = 0;
	for (struct block *block = old; block < old + blocks->slot_count; block++) {
		if (!block->address)
			continue;

		uint32_t weight =
			thin_weight(block->size, block->weight, segment->level, &blocks->random);

		if (weight != block->weight) {
			blocks->observer(blocks->context, block, -1);
			block->weight = weight;
			blocks->observer(blocks->context, block, +1);
		}
		if (weight)
			place(blocks, block);
		else
			blocks->thinned++;
	}
}

static void double_directory(struct live_blocks *blocks)
{
	size_t bytes = blocks->directory_size * sizeof(struct segment *);
	char *larger = budget_overdraw(blocks->budget, 2 * bytes);

	memcpy(larger, blocks->directory, bytes);
	memcpy(larger + bytes, blocks->directory, bytes);
	budget_free(blocks->budget, blocks->directory, bytes);
	blocks->directory = (struct segment **)larger;
	blocks->directory_size *= 2;
}

/* Puts the blocks of a segment that has left the directory where they now belong, and frees it. */
static void dissolve(struct live_blocks *blocks, struct segment *segment, uint32_t slot_count)
{
	for (uint32_t i = 0; i < slot_count; i++)
		if (segment->slots[i].address)
			place(blocks, &segment->slots[i]);
	budget_free(blocks->budget, segment, segment_bytes(slot_count));
}

/* For a table of one segment. Most processes hold few blocks, so that starts small. */
static void resize(struct live_blocks *blocks, uint32_t slot_count)
{
	uint32_t old_count = blocks->slot_count;
	struct segment *old = blocks->directory[0];
	struct segment *new = budget_overdraw(blocks->budget, segment_bytes(slot_count));

	new->level = old->level;
	for (uint32_t i = 0; i < blocks->directory_size; i++)
		blocks->directory[i] = new;
	blocks->slot_count = slot_count;
	blocks->capacity = capacity_of(slot_count);
	dissolve(blocks, old, old_count);
}

static void split(struct live_blocks *blocks, uint64_t hash)
{
	struct segment *segment = segment_of(blocks, hash);
	uint32_t bit = 1U << segment->depth;

	if (bit == blocks->directory_size)
		double_directory(blocks);

	struct segment *sibling =
		budget_overdraw(blocks->budget, segment_bytes(blocks->slot_count));

	sibling->depth = ++segment->depth;
	sibling->level = segment->level;
	for (uint32_t i = (hash & (bit - 1)) | bit; i < blocks->directory_size; i += 2 * bit)
		blocks->directory[i] = sibling;
	rebuild(blocks, segment);
}

static bool grow(struct live_blocks *blocks, uint64_t hash)
{
	uint32_t full_size = slots_per_segment(blocks->budget);

	if (!may_grow(blocks->budget) || segment_of(blocks, hash)->depth == MAX_DEPTH)
		return false;
	if (blocks->slot_count < full_size)
		resize(blocks, MIN(4 * blocks->slot_count, full_size));
	else
		split(blocks, hash);
	return true;
}

/* Thins until an eighth of CAPACITY is free, so that it is not due again at once. False if even the
 * highest level leaves too many. */
static bool thin(struct live_blocks *blocks, struct segment *segment, uint32_t capacity)
{
	while (segment->count > capacity * 7 / 8 && segment->level < MAX_THINNING_LEVEL) {
		segment->level++;
		rebuild(blocks, segment);
	}
	return segment->count <= capacity * 7 / 8;
}

/* Whether COUNT blocks would leave enough of CAPACITY free that a table does not soon grow back. */
static bool fits_easily(uint32_t count, uint32_t capacity)
{
	return count <= capacity * 3 / 4;
}

/* Undoes the split that made the segment at INDEX, which is its first entry in the directory. */
static void merge(struct live_blocks *blocks, uint32_t index, bool may_thin)
{
	struct segment *high = blocks->directory[index];
	uint32_t bit = 1U << (high->depth - 1), half = blocks->capacity / 2;
	struct segment *low = blocks->directory[index ^ bit];

	if (low->depth != high->depth ||
	    !(fits_easily(low->count + high->count, blocks->capacity) ||
	      (may_thin && thin(blocks, low, half) && thin(blocks, high, half))))
		return;
	for (uint32_t i = index; i < blocks->directory_size; i += 2 * bit)
		blocks->directory[i] = low;
	low->depth--;
	low->level = MAX(low->level, high->level);
	dissolve(blocks, high, blocks->slot_count);
}

/* The deepest segments merge first, as they
 * hold the fewest addresses: those are the upper half of the directory. */
void live_blocks_shrink(struct live_blocks *blocks, size_t bytes, bool may_thin)
{
	const size_t goal = blocks->budget->used - MIN(bytes, blocks->budget->used);

	for (uint32_t i = blocks->directory_size - 1; i && blocks->budget->used > goal; i--)
		if (2 * i >> blocks->directory[i]->depth == 1) /* the later of a pair */
			merge(blocks, i, may_thin);
	while (!blocks->directory[0]->depth && blocks->slot_count > MIN_SEGMENT_SLOTS &&
	       blocks->budget->used > goal) {
		struct segment *only = blocks->directory[0];
		uint32_t slot_count = MAX(blocks->slot_count / 2, MIN_SEGMENT_SLOTS);
		bool fits = fits_easily(only->count, capacity_of(slot_count)) ||
			    (may_thin && thin(blocks, only, capacity_of(slot_count)));

		if (!fits)
			return;
		resize(blocks, slot_count);
	}
}

bool live_blocks_add(struct live_blocks *blocks, struct block block)
{
	uint64_t hash = hash_word(block.address);
	bool replaced = live_blocks_remove(blocks, block.address, NULL);
	struct segment *segment = segment_of(blocks, hash);

	if (segment->count >= blocks->capacity) {
		if (!grow(blocks, hash))
			thin(blocks, segment, blocks->capacity);
		segment = segment_of(blocks, hash);
	} else if (segment->level &&
		   (segment->count < blocks->capacity / 4 || !budget_is_tight(blocks->budget))) {
		segment->level = 0; /* blocks have gone, or memory has come free */
	}
	if (segment->level)
		block.weight =
			thin_weight(block.size, block.weight, segment->level, &blocks->random);
	if (!block.weight || segment->count == blocks->slot_count - 1) {
		blocks->thinned++;
		return !replaced;
	}
	place(blocks, &block);
	blocks->observer(blocks->context, &block, +1);
	return !replaced;
}

bool live_blocks_remove(struct live_blocks *blocks, uint64_t address, struct block *removed)
{
	struct block *slot = find_slot(blocks, address);

	if (!slot->address)
		return false;

	struct segment *segment = segment_of(blocks, hash_word(address));

	if (removed)
		*removed = *slot;
	blocks->observer(blocks->context, slot, -1);
	empty_slot(blocks, segment, slot - segment->slots);
	return true;
}

void live_blocks_prefetch(const struct live_blocks *blocks, uint64_t address)
{
	uint64_t hash = hash_word(address);

	__builtin_prefetch(&segment_of(blocks, hash)->slots[home_of(blocks, hash)]);
}

void live_blocks_visit(struct live_blocks *blocks, void (*visit)(void *, struct block *),
		       void *context)
{
	for (uint32_t i = 0; i < blocks->directory_size; i++) {
		struct block *slots = blocks->directory[i]->slots;

		if (!is_first_entry(blocks, i))
			continue;
		for (uint32_t slot = 0; slot < blocks->slot_count; slot++)
			if (slots[slot].address)
				visit(context, &slots[slot]);
	}
}

uint64_t live_blocks_thinned(const struct live_blocks *blocks)
{
	return blocks->thinned;
}
