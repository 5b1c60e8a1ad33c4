/* Made-up programs whose leaks and caches are known, for corpus.c.
 *
 * A program is a few actors on one heap. Each tick, every actor allocates and releases by its own
 * rule. The heap has size classes, so its resident size follows from the blocks, with the
 * fragmentation and the reuse of free memory that a real one has. Only what happens after the
 * attach is given to the profile, and under sampling only the blocks that are drawn. */
#pragma once

#include "model.h"

#include <math.h>

#define TRACED_TICKS 720
#define WHEEL_TICKS 8192 /* no block is given a longer life */
#define SIZE_CLASSES 128
#define MAX_ACTORS 12

struct held_block {
	uint32_t size;
	uint32_t next; /* in its list of blocks that expire together, or of unused entries */
	bool is_sent;
};

struct program;
struct actor;

enum role { CACHE, BOUNDED, LEAK };

struct kind {
	const char *name;
	enum role role;
	void (*tick)(struct program *, struct actor *);
	double min_span, max_span; /* of its period or lifetime, in traces */
};

struct actor {
	const struct kind *kind;
	uint32_t stack; /* the entries of a cache also have nodes, on the next stack */
	double pace;	/* in blocks a tick */
	uint32_t size, spread, node_size;
	uint32_t span; /* in ticks */
	uint32_t phase;
	struct entry {
		uint32_t value, node;
		uint32_t key, older, newer;
	} * entries;
	uint32_t *entry_of_key;
	uint32_t capacity, count;
	uint32_t *held; /* a leak's blocks, if it ever comes back to them */
	size_t held_count;
	uint64_t filled_bytes;	/* of a buffer that is not all in use */
	uint32_t full_since;	/* the tick; or 0 */
	uint32_t sweeps_to_see; /* until then it is not to be told from a leak */
};

struct program {
	uint64_t random;
	uint32_t tick, attach_tick;
	uint64_t tick_time;
	uint64_t sample_bytes;
	struct image *image; /* NULL until the attach */
	uint32_t stack_indexes[2 * MAX_ACTORS + 2];
	struct actor actors[MAX_ACTORS];
	size_t actor_count;
	struct held_block *blocks;
	uint32_t block_count;
	uint32_t unused[SIZE_CLASSES]; /* the latest is reused first, and with it its address */
	uint32_t expiring[WHEEL_TICKS];
	uint32_t free_chunks[SIZE_CLASSES];
	bool is_clocked;	 /* its actors keep an even pace, as in a simple loop */
	bool trims;		 /* free chunks go back to the kernel */
	double slack;		 /* resident and free, for any class */
	double resident, wobble; /* the second is that of memory outside the heap */
};

static double uniform(struct program *program)
{
	return (double)(random_next(&program->random) >> 11) * 0x1p-53;
}

static double log_uniform(struct program *program, double low, double high)
{
	return low * pow(high / low, uniform(program));
}

static bool chance(struct program *program, double probability)
{
	return uniform(program) < probability;
}

static uint32_t poisson(struct program *program, double mean)
{
	double left = exp(fmin(mean, 500));
	uint32_t count = 0;

	while ((left *= uniform(program)) > 1)
		count++;
	return count;
}

static uint64_t time_of(const struct program *program)
{
	return 1 + (program->tick - program->attach_tick) * program->tick_time;
}

/* There are four classes to a doubling. */
static unsigned class_of(uint32_t size, double *chunk_bytes)
{
	unsigned shift = MAX(29 - __builtin_clz(size + 7), 4), steps = ((size + 7) >> shift) + 1;

	*chunk_bytes = (double)((uint64_t)steps << shift);
	return 4 * (shift - 4) + steps;
}

static uint32_t allocate(struct program *program, uint32_t stack, uint32_t size)
{
	double chunk, mean = (double)program->sample_bytes;
	unsigned class = class_of(size, &chunk);
	uint32_t *free_chunks = &program->free_chunks[class], block = program->unused[class];

	if (block) {
		program->unused[class] = program->blocks[block].next;
	} else {
		block = program->block_count;
		(void)APPEND(program->blocks, program->block_count);
	}
	if (*free_chunks)
		--*free_chunks;
	else if (program->slack >= chunk)
		program->slack -= chunk;
	else
		program->resident += chunk;
	program->blocks[block] = (struct held_block){
		.size = size,
		.is_sent = program->image &&
			   (mean == 0 || chance(program, -expm1((size + SAMPLE_PADDING) / -mean))),
	};
	if (!program->blocks[block].is_sent)
		return block;

	uint32_t *index = &program->stack_indexes[stack];

	*index = *index ?: stack_number(program->image, VIEW_HEAP, stack);
	image_allocate(program->image,
		       &(struct allocation){ block * 16UL, size, time_of(program), *index, 1 });
	return block;
}

static void give_up(struct program *program, uint32_t block, bool is_realloc)
{
	struct held_block *held = &program->blocks[block];
	double chunk;

	if (!block)
		return;

	unsigned class = class_of(held->size, &chunk);

	if (program->trims || held->size >= 128 * KIB)
		program->resident -= chunk;
	else
		program->free_chunks[class]++;
	held->next = program->unused[class];
	program->unused[class] = block;
	if (!program->image || (!held->is_sent && program->sample_bytes))
		return;
	if (is_realloc) {
		image_begin_release(program->image, block * 16UL);
		image_finish_release(program->image, block * 16UL, time_of(program));
	} else {
		image_release(program->image, block * 16UL, time_of(program));
	}
}

static void release(struct program *program, uint32_t block)
{
	give_up(program, block, false);
}

static uint32_t new_block(struct program *program, const struct actor *actor)
{
	return allocate(program, actor->stack,
			actor->size + random_below(&program->random, actor->spread + 1));
}

static void expire_after(struct program *program, uint32_t block, double ticks)
{
	uint32_t *list =
		&program->expiring[(program->tick + 1 + (uint32_t)fmin(ticks, WHEEL_TICKS - 2)) %
				   WHEEL_TICKS];

	program->blocks[block].next = *list;
	*list = block;
}

static void new_for(struct program *program, const struct actor *actor, double ticks)
{
	expire_after(program, new_block(program, actor), ticks);
}

static double exponential(struct program *program, double mean)
{
	return -mean * log1p(-uniform(program));
}

static uint32_t arrivals(struct program *program, double mean)
{
	if (!program->is_clocked)
		return poisson(program, mean);
	return (uint32_t)(mean * (program->tick + 1)) - (uint32_t)(mean * program->tick);
}

#define for_each_arrival(program, mean) for (uint32_t left = arrivals(program, mean); left--;)

static void evict(struct program *program, struct entry *entry)
{
	release(program, entry->value);
	release(program, entry->node);
	entry->value = entry->node = 0;
}

static void refill(struct program *program, struct actor *actor, struct entry *entry)
{
	struct entry old = *entry;

	entry->value = new_block(program, actor);
	if (actor->node_size)
		entry->node = allocate(program, actor->stack + 1, actor->node_size);
	if (old.value && !actor->full_since)
		actor->full_since = program->tick;
	evict(program, &old);
}

static void fifo_cache(struct program *program, struct actor *actor)
{
	for_each_arrival(program, actor->pace)
		refill(program, actor, &actor->entries[actor->count++ % actor->capacity]);
}

/* It admits one in eight of the values that are made. */
static void choosy_cache(struct program *program, struct actor *actor)
{
	fifo_cache(program, actor);
	for_each_arrival(program, 7 * actor->pace)
		release(program, new_block(program, actor));
}

static void random_cache(struct program *program, struct actor *actor)
{
	for_each_arrival(program, actor->pace)
		refill(program, actor,
		       &actor->entries[actor->count < actor->capacity
					       ? actor->count++
					       : random_below(&program->random, actor->capacity)]);
}

/* It makes room by dropping the oldest eighth. */
static void batch_cache(struct program *program, struct actor *actor)
{
	for_each_arrival(program, actor->pace) {
		if (actor->entries[actor->count % actor->capacity].value) {
			actor->full_since = actor->full_since ?: program->tick;
			actor->sweeps_to_see -= actor->sweeps_to_see && program->image;
			for (uint32_t i = 0; i <= actor->capacity / 8; i++)
				evict(program,
				      &actor->entries[(actor->count + i) % actor->capacity]);
		}
		refill(program, actor, &actor->entries[actor->count++ % actor->capacity]);
	}
}

/* Entries count from 1, in a ring through entry 0. A few keys are far more popular than the rest.
 */
static void lru_cache(struct program *program, struct actor *actor)
{
	struct entry *entries = actor->entries;

	for_each_arrival(program, 2 * actor->pace) {
		uint32_t key = (uint32_t)(pow(uniform(program), 3) * 8 * actor->capacity);
		uint32_t at = actor->entry_of_key[key];

		if (!at) {
			at = actor->count < actor->capacity ? ++actor->count : entries->newer;
			if (entries[at].value)
				actor->entry_of_key[entries[at].key] = 0;
			else
				entries[at].older = entries[at].newer = at;
			refill(program, actor, &entries[at]);
			entries[at].key = key;
			actor->entry_of_key[key] = at;
		}
		entries[entries[at].older].newer = entries[at].newer;
		entries[entries[at].newer].older = entries[at].older;
		entries[at].older = entries->older;
		entries[at].newer = 0;
		entries[entries->older].newer = at;
		entries->older = at;
	}
}

static void expiring_entries(struct program *program, struct actor *actor, uint32_t ticks)
{
	for_each_arrival(program, actor->pace) {
		new_for(program, actor, ticks);
		if (actor->node_size)
			expire_after(program, allocate(program, actor->stack + 1, actor->node_size),
				     ticks);
	}
	if (!actor->full_since && program->tick > ticks)
		actor->full_since = program->tick;
}

static void ttl_cache(struct program *program, struct actor *actor)
{
	expiring_entries(program, actor, actor->span);
}

/* What has expired is swept out ten times in a lifetime. */
static void swept_cache(struct program *program, struct actor *actor)
{
	uint32_t interval = actor->span / 10 + 1;

	if (program->image && actor->full_since && program->tick % interval == 1)
		actor->sweeps_to_see -= actor->sweeps_to_see > 0;
	expiring_entries(program, actor,
			 actor->span + interval - (program->tick + actor->span) % interval);
}

/* It has as many blocks as were ever needed at once, and renews one now and then. */
static void pool(struct program *program, struct actor *actor)
{
	uint32_t needed = MIN(poisson(program, 8) * actor->capacity / 24, actor->capacity);

	while (actor->count < needed)
		refill(program, actor, &actor->entries[actor->count++]);
	for_each_arrival(program, actor->pace / 8)
		if (actor->count)
			refill(program, actor,
			       &actor->entries[random_below(&program->random, actor->count)]);
}

static void warm_up(struct program *program, struct actor *actor)
{
	double pace = 8 * actor->pace * exp(-(double)program->tick / actor->span);

	for (uint32_t left = poisson(program, pace); left--;)
		new_block(program, actor);
}

static void sawtooth(struct program *program, struct actor *actor)
{
	for_each_arrival(program, actor->pace)
		new_for(program, actor, actor->span - (program->tick + actor->phase) % actor->span);
}

static void bursts(struct program *program, struct actor *actor)
{
	double life = exponential(program, actor->span / 4.0);

	if (chance(program, 1.0 / actor->span))
		for (int left = (int)exponential(program, actor->pace * actor->span); left--;)
			new_for(program, actor, life);
}

static void requests(struct program *program, struct actor *actor)
{
	for_each_arrival(program, actor->pace)
		new_for(program, actor, exponential(program, actor->span));
}

static void steady_leak(struct program *program, struct actor *actor)
{
	for_each_arrival(program, actor->pace)
		new_block(program, actor);
}

/* One call in eight forgets its block. */
static void error_path_leak(struct program *program, struct actor *actor)
{
	steady_leak(program, actor);
	for_each_arrival(program, 7 * actor->pace)
		release(program, new_block(program, actor));
}

/* One session in eight is never closed. */
static void session_leak(struct program *program, struct actor *actor)
{
	steady_leak(program, actor);
	for_each_arrival(program, 7 * actor->pace)
		new_for(program, actor, 2 * uniform(program) * actor->span);
}

static void batch_leak(struct program *program, struct actor *actor)
{
	if ((program->tick + actor->phase) % actor->span == 0)
		for_each_arrival(program, actor->pace * actor->span)
			new_block(program, actor);
}

static void late_leak(struct program *program, struct actor *actor)
{
	if (program->tick > program->attach_tick + actor->span)
		for_each_arrival(program, actor->pace * TRACED_TICKS / (TRACED_TICKS - actor->span))
			new_block(program, actor);
}

/* The buffer may be far larger than what it gains while it is traced. */
static void creeping_buffer(struct program *program, struct actor *actor)
{
	uint32_t *buffer = &actor->entries->value;
	double size =
		(program->tick + actor->span) * actor->pace * (actor->size + actor->spread / 2.0);

	if (*buffer && !chance(program, 0.25))
		return;
	release(program, *buffer);
	*buffer = allocate(program, actor->stack, (uint32_t)size + 128 * KIB);
}

/* Its consumer keeps up with 30% to 80% of what is produced. The oldest entry is at `count`. */
static void backlog(struct program *program, struct actor *actor)
{
	const double served = 0.3 + 0.5 * actor->phase / WHEEL_TICKS;

	for_each_arrival(program, actor->pace / (1 - served))
		*APPEND(actor->held, actor->held_count) = new_block(program, actor);
	for_each_arrival(program, actor->pace * served / (1 - served))
		if (actor->count < actor->held_count)
			release(program, actor->held[actor->count++]);
}

/* Up to a fifth of its connections are closed, whatever their age. */
static void random_close(struct program *program, struct actor *actor)
{
	const double closed = 0.01 + 0.19 * actor->phase / WHEEL_TICKS;

	for_each_arrival(program, actor->pace / (1 - closed)) {
		*APPEND(actor->held, actor->held_count) = new_block(program, actor);
		if (!chance(program, closed))
			continue;

		uint32_t *block = &actor->held[random_below(&program->random, actor->held_count)];

		release(program, *block);
		*block = actor->held[--actor->held_count];
	}
}

/* A fixed number of buffers, of which one at random is appended to. Each begins with four times
 * what it gains at once. */
static void many_reallocs(struct program *program, struct actor *actor)
{
	const uint32_t gain = actor->size + actor->spread / 2;

	while (actor->held_count < actor->pace * actor->span + 2)
		*APPEND(actor->held, actor->held_count) = allocate(program, actor->stack, 4 * gain);
	for_each_arrival(program, actor->pace) {
		uint32_t *block = &actor->held[random_below(&program->random, actor->held_count)];
		uint32_t size = program->blocks[*block].size;

		give_up(program, *block, true);
		*block = allocate(program, actor->stack, size + gain);
	}
}

/* As a vector does, it doubles when it is full, and only what it has filled is resident. */
static void doubling_buffer(struct program *program, struct actor *actor)
{
	const double resident = program->resident;
	uint32_t *buffer = &actor->entries->value, old = *buffer;
	uint32_t size = old ? program->blocks[old].size : 128 * KIB + 16 * actor->phase;
	uint32_t gain = (uint32_t)ceil(actor->pace * (actor->size + actor->spread / 2.0));

	actor->filled_bytes += gain;
	if (!old || actor->filled_bytes > size) {
		*buffer = allocate(program, actor->stack, old ? 2 * size : size);
		release(program, old);
	}
	program->resident = resident + gain;
}

#define CACHE_KINDS 7 /* which come first */

static const struct kind innocent_kinds[] = {
	{ "choosy cache", CACHE, choosy_cache, 0.03, 2 },
	{ "LRU cache", CACHE, lru_cache, 0.03, 2 },
	{ "FIFO cache", CACHE, fifo_cache, 0.03, 2 },
	{ "TTL cache", CACHE, ttl_cache, 0.03, 2 },
	{ "swept cache", CACHE, swept_cache, 0.03, 2 },
	{ "random cache", CACHE, random_cache, 0.03, 2 },
	{ "batch cache", CACHE, batch_cache, 0.03, 2 },
	{ "pool", BOUNDED, pool, 0.02, 0.3 },
	{ "warm-up", BOUNDED, warm_up, 0.01, 0.1 },
	{ "sawtooth", BOUNDED, sawtooth, 0.01, 0.3 },
	{ "bursts", BOUNDED, bursts, 0.02, 0.3 },
	{ "requests", BOUNDED, requests, 0.003, 0.1 },
};

static const struct kind leak_kinds[] = {
	{ "steady leak", LEAK, steady_leak, 1, 1 },
	{ "error path", LEAK, error_path_leak, 1, 1 },
	{ "session leak", LEAK, session_leak, 0.005, 0.1 },
	{ "batch leak", LEAK, batch_leak, 0.02, 0.2 },
	{ "late leak", LEAK, late_leak, 0.1, 0.6 },
	{ "creeping buffer", LEAK, creeping_buffer, 0.1, 100 },
	{ "backlog", LEAK, backlog, 1, 1 },
	{ "random close", LEAK, random_close, 1, 1 },
	{ "many reallocs", LEAK, many_reallocs, 0.03, 2 },
	{ "doubling buffer", LEAK, doubling_buffer, 1, 1 },
};

static struct actor *add_actor(struct program *program, const struct kind *kind, double pace)
{
	struct actor *actor = &program->actors[program->actor_count++];
	uint32_t size = (uint32_t)log_uniform(program, 48, 8000);

	*actor = (struct actor){
		.kind = kind,
		.stack = 2 * program->actor_count,
		.pace = pace,
		.size = size,
		.sweeps_to_see = kind->tick == swept_cache || kind->tick == batch_cache ? 2 : 0,
	};
	/* Each draw is a statement of its own, so that every compiler makes the same corpus. */
	actor->spread = chance(program, 0.5) ? 4 * size : 0;
	actor->node_size = kind->role == CACHE && chance(program, 0.5) ? 64 : 0;
	actor->span =
		(uint32_t)(TRACED_TICKS * log_uniform(program, kind->min_span, kind->max_span));
	actor->phase = random_below(&program->random, WHEEL_TICKS);
	actor->capacity = kind->role == LEAK ? 1 : (uint32_t)(pace * actor->span) + 8;
	actor->entries = NEW_ARRAY(struct entry, actor->capacity + 1);
	actor->entry_of_key = NEW_ARRAY(uint32_t, 8 * actor->capacity);
	return actor;
}

static double bytes_a_tick(const struct actor *actor)
{
	return actor->pace * (actor->size + actor->spread / 2.0);
}

static void program_tick(struct program *program)
{
	uint32_t *expiring = &program->expiring[++program->tick % WHEEL_TICKS];

	if (program->image)
		image_advance(program->image, time_of(program));
	while (*expiring) {
		uint32_t block = *expiring;

		*expiring = program->blocks[block].next;
		release(program, block);
	}
	for (size_t i = 0; i < program->actor_count; i++)
		program->actors[i].kind->tick(program, &program->actors[i]);
}

/* What a scan of the pages would find: all blocks are resident, except for an unfilled part. */
static void scan_blocks(struct program *program, const struct actor *buffer)
{
	struct image *image = program->image;
	struct stack *stacks = image->profile->stacks.entries;
	struct memory_size size = image->facts.size;
	struct memory_size start = image->residency.time ? image->residency.start : size;

	image->residency = (struct residency){ time_of(program), start, size,
					       .heap = (int64_t)(size.anonymous_bytes -
								 start.anonymous_bytes) };
	/* The buffer has a mapping to itself, so the scan sees it fill even if it is older. */
	if (!program->stack_indexes[buffer->stack])
		image->residency.older_blocks =
			(int64_t)(buffer->filled_bytes / MAX(program->tick, 1)) *
			(program->tick - program->attach_tick);
	for_each_stack(index, &image->profile->stacks, &image->views[VIEW_HEAP])
		stacks[index].resident_bytes = index == program->stack_indexes[buffer->stack]
						       ? buffer->filled_bytes
						       : stacks[index].cost.live_bytes;
}

/* The process's size is read once a second, and for each report. */
static void read_size(struct program *program)
{
	struct image_facts *facts = &program->image->facts;
	const struct actor *last = &program->actors[program->actor_count - 1];
	double bytes = MIB + program->resident + program->wobble * uniform(program);

	facts->size.rss_bytes = facts->size.anonymous_bytes =
		(uint64_t)bytes / PAGE_BYTES * PAGE_BYTES;
	if (last->kind->tick == doubling_buffer)
		scan_blocks(program, last);
}

static void program_destroy(struct program *program)
{
	for (size_t i = 0; i < program->actor_count; i++) {
		free(program->actors[i].entries);
		free(program->actors[i].held);
		free(program->actors[i].entry_of_key);
	}
	profile_destroy(program->image->profile);
	free(program->blocks);
	free(program);
}
