/* Verdicts and ranking on a corpus of seeded programs, replayed through the profile.
 *
 * CORPUS_FIRST and CORPUS_COUNT choose other seeds, and CORPUS_VERBOSE lists every mistake. */
#include "simulation.h"

#include <stdio.h>

#define PROGRAMS 240
#define TICKS_PER_REPORT 36
#define LAST_TICK (3 * TRACED_TICKS)

enum attach { FROM_START, EARLY, LATE };

struct tally {
	unsigned count, wrong;
};

struct score {
	struct tally leaks[2][2]; /* early and at the end; exact and sampled */
	unsigned leaks_first[2];  /* with any verdict */
	struct tally full_caches, filled_caches, bounded;
	struct tally unsettled; /* the stacks that may rightly be called growing */
	struct tally rates;	/* of the leaks that were found, which are wrong if off by half */
	bool is_verbose;
};

/* The lowest bits of the seed choose the attach, the sampling and whether there is a leak, so that
 * a corpus has all of them in equal parts. The rest is drawn. */
static struct program *program_create(uint64_t seed)
{
	struct program *program = NEW(struct program);
	const bool is_sampled = seed & 1, has_leak = seed % 6 >= 2;
	const enum attach attach = MIN(seed / 6 % 4, LATE);
	double turnover = 0, longest = 0;

	program->random = hash_word(seed + 1);
	(void)APPEND(program->blocks, program->block_count);
	program->tick_time = (uint64_t)log_uniform(program, 15 * MILLISECOND, 10.0 * SECOND);
	program->is_clocked = chance(program, 0.25);
	program->trims = chance(program, 0.3);
	for (uint64_t left = 2 + random_below(&program->random, 3); left--;) {
		/* The last is always a cache. */
		size_t kind = random_below(&program->random,
					   left ? ARRAY_SIZE(innocent_kinds) : CACHE_KINDS);
		struct actor *actor =
			add_actor(program, &innocent_kinds[kind],
				  log_uniform(program, 0.8, 8) * (is_sampled ? 2 : 1));

		/* A cache that is still filling at the end would rightly be the first to grow. */
		while (attach != LATE && actor->span > TRACED_TICKS / 2) {
			actor->span /= 2;
			actor->capacity /= 2;
		}
		turnover += bytes_a_tick(actor);
		longest = fmax(longest, actor->span);
	}

	/* A leak is slow beside all that comes and goes, and has at least 40 blocks. */
	double leak_pace = turnover * log_uniform(program, 0.01, 0.3);
	double leaked = leak_pace * TRACED_TICKS;

	if (has_leak) {
		double pace = log_uniform(program, 40.0 / TRACED_TICKS, 2) * (is_sampled ? 4 : 1);
		size_t kind = random_below(&program->random, ARRAY_SIZE(leak_kinds));
		struct actor *leak = add_actor(program, &leak_kinds[kind], pace);

		/* In a simple loop, it often leaks once for each entry that is cached. */
		if (program->is_clocked && chance(program, 0.5))
			leak->pace = leak[-1].pace;
		leak->size = (uint32_t)(leak_pace / leak->pace / (leak->spread ? 3 : 1)) + 1;
		leak->spread = leak->spread ? 4 * leak->size : 0;
	}
	/* At the default distance, these are the samples of a leak of 10 to 150 MiB. */
	if (is_sampled)
		program->sample_bytes = (uint64_t)(leaked / log_uniform(program, 20, 300)) + 1;
	program->wobble = leaked * log_uniform(program, 0.001, 0.3);
	program->attach_tick = attach == FROM_START ? 0
			       : attach == EARLY    ? 1 + random_below(&program->random, 50)
						    : (uint32_t)(1.5 * longest) + 50;
	while (program->tick < program->attach_tick)
		program_tick(program);
	/* One heap in four has memory free from an earlier peak, which hides growth from RSS. */
	if (chance(program, 0.25))
		program->resident += program->slack = leaked * log_uniform(program, 0.05, 3);
	program->image = new_image(ROOMY, NULL);
	program->image->profile->options.seed = seed;
	program->image->facts.from_start = attach == FROM_START;
	program->image->facts.sample_bytes = program->sample_bytes;
	read_size(program);
	return program;
}

static const struct actor *actor_of(const struct program *program, const struct row *row)
{
	return &program->actors[trace_first_frame(row->trace) / 2 - 1];
}

static void describe(uint64_t seed, const struct program *program, const char *what,
		     const struct actor *actor, const struct view_snapshot *heap)
{
	printf("seed %lu, %s, attached at %u, tick %u: %s %s\n", seed,
	       program->sample_bytes ? "sampled" : "exact", program->attach_tick,
	       program->tick - program->attach_tick, actor->kind->name, what);
	for_each_row(row, heap)
		printf("    %-16s span %4u  %9lu B in %5lu  %-9s %s %.0f B a tick\n",
		       actor_of(program, row)->kind->name, actor_of(program, row)->span,
		       row->cost.live_bytes, row->cost.live_count, verdict_keys[row->trend.verdict],
		       row->trend.replacing ? "replacing" : "         ",
		       row->trend.rate * in_seconds(program->tick_time));
}

static struct tally *tally_for(struct score *score, const struct program *program,
			       const struct actor *actor)
{
	uint32_t traced = program->tick - program->attach_tick;

	if (actor->kind->role == BOUNDED)
		return traced >= TRACED_TICKS ? &score->bounded : &score->unsettled;
	if (actor->kind->role == LEAK || !actor->full_since || actor->sweeps_to_see)
		return &score->unsettled;
	if (actor->full_since <= program->attach_tick)
		return &score->full_caches;
	return program->tick - actor->full_since >= traced / 4 ? &score->filled_caches
							       : &score->unsettled;
}

static void score_leak(struct score *score, uint64_t seed, const struct program *program,
		       const struct view_snapshot *heap)
{
	const struct actor *leak = &program->actors[program->actor_count - 1];
	const bool is_end = program->tick == program->attach_tick + LAST_TICK;
	struct tally *tally = &score->leaks[is_end][program->sample_bytes != 0];
	bool is_first = actor_of(program, heap->rows) == leak;
	bool is_found = is_first && heap->rows->trend.verdict == VERDICT_GROWING;
	double pace = bytes_a_tick(leak);

	if (leak->kind->role != LEAK)
		return;
	if (leak->kind->tick == late_leak)
		pace *= (double)TRACED_TICKS / (TRACED_TICKS - leak->span);
	tally->count++;
	tally->wrong += !is_found;
	score->leaks_first[is_end] += is_first;
	score->rates.count += is_found;
	score->rates.wrong +=
		is_found && fabs(heap->rows->trend.rate * in_seconds(program->tick_time) - pace) >
				    pace / 2 + in_seconds(program->tick_time);
	if (!is_found && score->is_verbose)
		describe(seed, program, is_end ? "is missed" : "is not found yet", leak, heap);
}

static void score_report(struct score *score, uint64_t seed, struct program *program)
{
	read_size(program);

	struct snapshot *snapshot = ranked_at(program->image, SORT_LIVE, time_of(program) + 1);
	const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];
	double rate = 0;

	for_each_row(row, heap) {
		struct tally *tally = tally_for(score, program, actor_of(program, row));
		bool grows = row->trend.verdict == VERDICT_GROWING;

		rate += row->trend.rate;
		tally->count++;
		tally->wrong += grows;
		if (grows && score->is_verbose && tally != &score->unsettled)
			describe(seed, program,
				 tally == &score->full_caches ? "is full, and is called growing"
							      : "is called growing",
				 actor_of(program, row), heap);
	}
	assert_true(rate == heap->rate);
	if (program->tick == program->attach_tick + TRACED_TICKS ||
	    program->tick == program->attach_tick + LAST_TICK)
		score_leak(score, seed, program, heap);
	snapshot_release(snapshot);
}

static void play(struct score *score, uint64_t seed)
{
	struct program *program = program_create(seed);

	for (uint32_t tick = 1; tick <= LAST_TICK; tick++) {
		program_tick(program);
		if (time_of(program) % SECOND <= program->tick_time)
			read_size(program);
		if (tick % (tick < TRACED_TICKS ? TICKS_PER_REPORT : 4 * TICKS_PER_REPORT) == 0)
			score_report(score, seed, program);
	}
	program_destroy(program);
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *value = getenv(name);

	return value ? strtoull(value, NULL, 10) : otherwise;
}

static void leaks_come_first_and_full_caches_do_not_grow(void **state)
{
	const uint64_t first = setting("CORPUS_FIRST", 0),
		       count = setting("CORPUS_COUNT", PROGRAMS);
	struct score score = { .is_verbose = setting("CORPUS_VERBOSE", 0) };
	const struct tally *exact = &score.leaks[1][0], *sampled = &score.leaks[1][1];

	for (uint64_t seed = first; seed < first + count; seed++)
		play(&score, seed);
	for (int is_end = 0; is_end < 2; is_end++) {
		const struct tally *leaks = score.leaks[is_end];

		printf("leaks first and growing %s: %u of %u exact, %u of %u sampled; first: %u\n",
		       is_end ? "at the end" : "after a third", leaks[0].count - leaks[0].wrong,
		       leaks[0].count, leaks[1].count - leaks[1].wrong, leaks[1].count,
		       score.leaks_first[is_end]);
	}
	printf("rates that are off by half: %u of %u\n"
	       "verdicts of growing: %u of %u on caches that were full at the attach, %u of %u on "
	       "those that filled later, %u of %u on other bounded stacks\n",
	       score.rates.wrong, score.rates.count, score.full_caches.wrong,
	       score.full_caches.count, score.filled_caches.wrong, score.filled_caches.count,
	       score.bounded.wrong, score.bounded.count);
	assert_true(score.full_caches.count && score.filled_caches.count);
	assert_int_equal(score.full_caches.wrong + score.filled_caches.wrong, 0);
	assert_true(20 * (exact->wrong + sampled->wrong) <= exact->count + sampled->count);
	assert_true(50 * score.bounded.wrong <= score.bounded.count);
	assert_true(20 * score.rates.wrong <= score.rates.count);
}

RUN_TESTS(TEST(leaks_come_first_and_full_caches_do_not_grow))
