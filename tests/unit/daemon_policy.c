/* The daemon's decisions under its default configuration, on a made-up machine with a made-up
 * clock.
 *
 * The functions by which the policy acts or reads the machine are defined here, so the linker takes
 * these in the place of the real ones. */
#include "unit.h"

#include "user/daemon/policy.h"

#include <math.h>
#include <signal.h>

#define MAX_ACTORS 8
#define QUICK_TICKS_A_TICK 10
#define MINUTES(count) ((count)*60.0)

/* One process, in a cgroup of its own. Times are in seconds. */
struct actor {
	const char *name, *cgroup;
	double (*mebibytes_at)(const struct actor *actor, double age);
	double rate, period; /* for that function */
	double limit;	     /* in MiB */
	double resident;     /* the MiB above which it is swapped; 0 for no swap */
	double heat;	     /* what probes cost it, in times max-overhead */

	struct process process;
	void *note;
	double born, died, bytes, last_seen;
	bool is_watched_closely, is_probed;
	double first_probed, probed_time;
	double seen_growth; /* in MiB, during the last turn */
	unsigned turn_count;
};

static struct world {
	struct config *config;
	struct shared_state shared;
	struct policy policy;
	struct watcher watcher;
	struct actor actors[MAX_ACTORS];
	size_t actor_count;
	uint64_t quick_ticks;
	bool is_short;
	struct save_request last_death;
	unsigned saves[OCCASION_COUNT];
	int expected_names;
} world;

static double seconds(void)
{
	return in_seconds(world.quick_ticks * QUICK_TICK_INTERVAL);
}

struct error *tracer_choose_heap(struct tracer *tracer, pid_t pid, struct heap_choice heap)
{
	struct actor *actor = &world.actors[pid - 1];

	actor->is_probed = heap.wanted;
	if (heap.wanted) {
		actor->seen_growth = 0;
		actor->last_seen = seconds();
		if (!actor->turn_count++)
			actor->first_probed = seconds() - actor->born;
	}
	return NULL;
}

void tracer_expect(struct tracer *tracer, const char *name, bool is_expected)
{
	world.expected_names += is_expected ? 1 : -1;
}

bool saver_save(struct saver *saver, const struct save_request *request)
{
	world.saves[request->occasion]++;
	if (request->ending.reason != END_NOT_YET)
		world.last_death = *request;
	return true;
}

const char *request_verb(const struct save_request *request)
{
	return "died";
}

void cgroups_read(struct cgroups *cgroups, const struct process *process)
{
	cgroups->unified = (char *)world.actors[process->pid - 1].cgroup;
	cgroups->memory_v1 = (char *)&world.actors[process->pid - 1];
}

void cgroups_deinit(struct cgroups *cgroups)
{
}

struct headroom headroom_read(const char *root, const struct cgroups *cgroups)
{
	const struct actor *actor = (const struct actor *)cgroups->memory_v1;

	if (!actor)
		return (struct headroom){ .limit = GIB };
	return (struct headroom){ .bytes = (uint64_t)(actor->limit * MIB - actor->bytes) };
}

bool memory_was_short(const char *root, const struct cgroups *cgroups, uint64_t freed)
{
	return world.is_short;
}

void message_say(const char *format, ...)
{
}

void message_warn(struct error *error)
{
	fail_msg("%s", error->cause);
}

static void configure(const char *text)
{
	static char *words[] = { "allocbpf", "daemon", NULL };

	config_destroy(world.config);
	assert_null(config_parse(words, xstrdup(text), &world.config));
	policy_configure(&world.policy, world.config);
}

static int set_up(void **unused)
{
	world = (struct world){ .quick_ticks = QUICK_TICKS_A_TICK };
	world.policy.deaths = (struct deaths){ &world.shared, .saver = (struct saver *)&world };
	world.watcher = policy_watcher(&world.policy);
	configure("");
	return 0;
}

static struct actor *start(struct actor actor)
{
	actor.name = actor.name ?: "shopd";
	actor.cgroup = actor.cgroup ?: "/shop.service";
	actor.process = (struct process){ (pid_t)world.actor_count + 1, -1, -1 };
	actor.born = seconds();
	actor.is_watched_closely = true;
	world.actors[world.actor_count] = actor;
	return &world.actors[world.actor_count++];
}

static struct target_status status_of(struct actor *actor)
{
	double resident =
		actor->resident > 0 ? fmin(actor->bytes, actor->resident * MIB) : actor->bytes;

	return (struct target_status){
		.process = &actor->process,
		.time = world.quick_ticks * QUICK_TICK_INTERVAL,
		.name = actor->name,
		.size = { .anonymous_bytes = (uint64_t)resident,
			  .swap_bytes = (uint64_t)(actor->bytes - resident) },
		.heap.wanted = actor->is_probed,
		.overhead_debt = (uint64_t)(actor->heat * (seconds() - actor->last_seen) * SECOND),
		.note = &actor->note,
	};
}

static bool end(struct actor *actor, struct ending ending)
{
	struct target_status status = status_of(actor);

	actor->died = seconds();
	return world.watcher.on_detach(world.watcher.context, &status, ending);
}

static int tear_down(void **unused)
{
	for (size_t i = 0; i < world.actor_count; i++)
		if (world.actors[i].note)
			end(&world.actors[i], (struct ending){ END_NOT_YET, 0 });
	assert_true(LIST_EMPTY(&world.policy.all));
	free(world.shared.stats.states.all);
	config_destroy(world.config);
	return 0;
}

static void live_a_moment(struct actor *actor)
{
	double bytes = MIB * actor->mebibytes_at(actor, seconds() - actor->born);

	if (actor->is_probed) {
		actor->seen_growth += (bytes - actor->bytes) / MIB;
		actor->probed_time += in_seconds(QUICK_TICK_INTERVAL);
	}
	actor->bytes = bytes;
	if (bytes >= actor->limit * MIB) {
		assert_true(end(actor, (struct ending){ END_OOM, SIGKILL }));
	} else if (actor->is_watched_closely || actor->is_probed ||
		   world.quick_ticks % QUICK_TICKS_A_TICK == 0) {
		struct target_status status = status_of(actor);

		actor->is_watched_closely = world.watcher.on_tick(world.watcher.context, &status);
		actor->last_seen = seconds();
	}
}

/* For this long, or until the last to have been started has died. */
static void run(double span)
{
	for (double until = seconds() + span;
	     seconds() < until && !world.actors[world.actor_count - 1].died; world.quick_ticks++) {
		for (size_t i = 0; i < world.actor_count; i++)
			if (!world.actors[i].died)
				live_a_moment(&world.actors[i]);
		policy_decide(&world.policy, world.quick_ticks * QUICK_TICK_INTERVAL);
	}
}

static double steady(const struct actor *actor, double age)
{
	return 1 + actor->rate * age;
}

static double in_bursts(const struct actor *actor, double age)
{
	return 1 + actor->rate * actor->period * floor(age / actor->period);
}

static double warming_up(const struct actor *actor, double age)
{
	return steady(actor, fmin(age, actor->period));
}

static double sawtooth(const struct actor *actor, double age)
{
	return steady(actor, fmod(age, actor->period));
}

static double late_leak(const struct actor *actor, double age)
{
	return 40 + actor->rate * fmax(age - actor->period, 0);
}

static void a_leak_is_probed_early_in_a_life_of_any_length(void **unused)
{
	uint64_t seed = 14;

	for (int i = 0; i < 200; i++) {
		double limit = 16 << random_below(&seed, 11), life = 20 << random_below(&seed, 9);
		struct actor *actor = start((struct actor){
			.mebibytes_at = i % 2 ? in_bursts : steady,
			.rate = limit / life,
			.period = life / (double)(10 + random_below(&seed, 30)),
			.limit = limit,
			.resident = i % 3 ? 0 : limit / 16,
		});

		run(2 * life);
		if (!actor->died || actor->seen_growth < limit / 2)
			fail_msg("%g MiB in %g s, in steps of %g s: probed from %g s, saw %g MiB",
				 limit, life, i % 2 * actor->period, actor->first_probed,
				 actor->seen_growth);
		tear_down(NULL);
		set_up(NULL);
	}
}

static void a_leak_that_begins_in_a_quiet_process_is_probed_in_time(void **unused)
{
	struct actor *actor = start((struct actor){
		.mebibytes_at = late_leak, .rate = 4, .period = MINUTES(100) + 1, .limit = 100 });

	run(MINUTES(101));
	assert_true(actor->died && actor->seen_growth > 30);
}

static void a_steep_start_far_from_the_limit_gets_no_probes(void **unused)
{
	struct actor *actor = start((struct actor){
		.mebibytes_at = warming_up, .rate = 100, .period = 8, .limit = 16384 });

	run(MINUTES(60));
	assert_int_equal(actor->turn_count, 0);
}

static void a_start_or_a_sawtooth_near_the_limit_is_probed_only_briefly(void **unused)
{
	struct actor *warm = start((struct actor){
		.mebibytes_at = warming_up, .rate = 20, .period = 10, .limit = 256 });
	struct actor *collected = start(
		(struct actor){ .mebibytes_at = sawtooth, .rate = 10, .period = 20, .limit = 256 });

	run(MINUTES(180));
	assert_true(warm->probed_time < MINUTES(2) && collected->probed_time < MINUTES(3));
}

static void a_hot_process_has_turns_that_keep_to_the_budget(void **unused)
{
	struct actor *actor = start(
		(struct actor){ .mebibytes_at = steady, .rate = 0.2, .limit = 65536, .heat = 20 });

	run(MINUTES(120));
	assert_in_range(actor->turn_count, 60, 120);
	assert_in_range((uint64_t)(actor->probed_time * actor->heat), MINUTES(110), MINUTES(121));
}

static void the_last_turn_of_a_hot_process_has_seen_a_burst_of_its_leak(void **unused)
{
	uint64_t seed = 15;

	for (int i = 0; i < 100; i++) {
		double period = 5 + (double)random_below(&seed, 25);
		struct actor *actor = start((struct actor){
			.mebibytes_at = in_bursts,
			.rate = (double)(3 + random_below(&seed, 5)) / period,
			.period = period,
			.limit = 100,
			.heat = 1 + (double)random_below(&seed, 25),
		});

		run(MINUTES(60));
		if (actor->seen_growth < 2.9 || world.last_death.heap_missed_growth)
			fail_msg("%g MiB each %g s, heat %g: turn %u saw %g MiB",
				 actor->rate * period, period, actor->heat, actor->turn_count,
				 actor->seen_growth);
		assert_true(actor->probed_time * actor->heat < actor->died + MINUTES(31));
		tear_down(NULL);
		set_up(NULL);
	}
}

static void a_turn_that_fell_between_bursts_is_known_to_have_missed_them(void **unused)
{
	struct actor *actor = start((struct actor){
		.mebibytes_at = in_bursts, .rate = 0.25, .period = 60, .limit = 100, .heat = 200 });

	run(MINUTES(10));
	assert_true(actor->died && actor->turn_count && actor->seen_growth == 0);
	assert_true(world.last_death.heap_missed_growth);
}

static void a_process_is_saved_between_its_turns_too(void **unused)
{
	configure("[rule]\ncgroup = /\nheap = always");

	struct actor *actor =
		start((struct actor){ .mebibytes_at = steady, .limit = 100, .heat = 20 });

	run(30);
	assert_true(actor->turn_count == 1 && !actor->is_probed);
	policy_save_suspects(&world.policy, OCCASION_PERIODIC);
	assert_int_equal(world.saves[OCCASION_PERIODIC], 1);
	assert_true(end(actor, (struct ending){ END_EXIT, 0 }));
}

static void the_last_turn_is_saved_when_no_other_will_follow(void **unused)
{
	struct actor *actor = start((struct actor){
		.mebibytes_at = warming_up, .rate = 20, .period = 10, .limit = 256, .heat = 200 });

	run(MINUTES(5));
	assert_int_equal(actor->turn_count, 1);
	assert_int_equal(world.saves[OCCASION_FINAL], 1);
}

static void the_one_with_the_least_time_left_gets_a_place_at_once(void **unused)
{
	for (int i = 0; i < 4; i++)
		start((struct actor){
			.mebibytes_at = steady, .rate = 10, .limit = i % 2 ? 6000 : 65536 });
	run(MINUTES(3));
	for (int i = 0; i < 4; i++)
		assert_true(world.actors[i].is_probed);

	struct actor *actor =
		start((struct actor){ .mebibytes_at = steady, .rate = 1, .limit = 30 });

	run(MINUTES(1));
	assert_true(actor->seen_growth > 20 && world.actors[1].is_probed &&
		    world.actors[3].is_probed);
}

static void the_next_life_of_a_killed_service_is_probed_from_its_start(void **unused)
{
	struct actor idle = { .mebibytes_at = steady,
			      .limit = 100,
			      .cgroup = "/pod/cri-77b0.scope" };
	struct actor *sibling = start(idle);

	run(10);
	world.watcher.on_oom_victim(
		world.watcher.context,
		&(struct victim){ 99, "shopd", .cgroup = "/pod/cri-4f2a.scope" },
		world.quick_ticks * QUICK_TICK_INTERVAL);
	assert_int_equal(world.shared.stats.oom_kills, 1);
	assert_int_equal(world.expected_names, 1);

	struct actor *next = start(idle);
	struct actor *namesake =
		start((struct actor){ .mebibytes_at = steady, .limit = 100, .cgroup = "/other" });

	run(MINUTES(29));
	assert_true(next->is_probed && next->first_probed == 0);
	assert_false(sibling->turn_count || namesake->turn_count);
	run(MINUTES(2));
	assert_false(next->is_probed);
	policy_decide(&world.policy, (uint64_t)MINUTES(3 * 24 * 60) * SECOND);
	assert_int_equal(world.expected_names, 0);
}

static void a_signal_that_kills_a_quiet_process_is_saved_only_while_memory_is_short(void **unused)
{
	const struct actor idle = { .mebibytes_at = steady, .limit = 100 };

	for (int i = 0; i < 4; i++)
		start(idle);

	struct actor *large = start((struct actor){ .mebibytes_at = late_leak, .limit = 100 });

	run(10);
	assert_false(end(&world.actors[0], (struct ending){ END_SIGNAL, SIGKILL }));
	world.is_short = true;
	assert_false(end(&world.actors[1], (struct ending){ END_EXIT, SIGKILL }));
	assert_true(end(&world.actors[2], (struct ending){ END_SIGNAL, SIGKILL }));
	assert_false(end(&world.actors[3], (struct ending){ END_SIGNAL, SIGTERM }));
	assert_true(end(large, (struct ending){ END_SIGNAL, SIGTERM }));
	assert_int_equal(world.shared.stats.pressure_kills, 2);

	struct actor *next = start(idle);

	run(1);
	assert_true(next->is_probed);
}

#define SCENE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(SCENE(a_leak_is_probed_early_in_a_life_of_any_length),
	  SCENE(a_leak_that_begins_in_a_quiet_process_is_probed_in_time),
	  SCENE(a_steep_start_far_from_the_limit_gets_no_probes),
	  SCENE(a_start_or_a_sawtooth_near_the_limit_is_probed_only_briefly),
	  SCENE(a_hot_process_has_turns_that_keep_to_the_budget),
	  SCENE(the_last_turn_of_a_hot_process_has_seen_a_burst_of_its_leak),
	  SCENE(a_turn_that_fell_between_bursts_is_known_to_have_missed_them),
	  SCENE(a_process_is_saved_between_its_turns_too),
	  SCENE(the_last_turn_is_saved_when_no_other_will_follow),
	  SCENE(the_one_with_the_least_time_left_gets_a_place_at_once),
	  SCENE(the_next_life_of_a_killed_service_is_probed_from_its_start),
	  SCENE(a_signal_that_kills_a_quiet_process_is_saved_only_while_memory_is_short))
