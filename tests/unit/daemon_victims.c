/* The kernel marks an OOM victim after it has sent SIGKILL, so the two records come in any order.
 */
#include "unit.h"

#include "user/ingest/targets.h"

#include <signal.h>

static void add_victim(struct targets *targets, uint32_t pid)
{
	const struct victim_record record = {
		.head = { RECORD_VICTIM, .thread = pid },
		.name = "shopd",
		.cgroups = { "shop.service", "system.slice" },
	};

	strangers_add(targets, &record.head);
}

static void a_mark_that_comes_after_the_exit_makes_it_an_oom_kill(void **unused)
{
	const struct ending killed = { END_SIGNAL, SIGKILL };
	struct image image = { .facts = { .serial = 3, .ending = killed } };
	struct profile profile = { .images = &image };
	struct target target = { .process.pid = 7, .serial = 3, .ending = killed }, *slot = &target;
	struct targets targets = { &slot, .slot_count = 1, .profile = &profile, .news = -1 };

	add_victim(&targets, 8);
	strangers_correct_ending(&targets, &target);
	assert_int_equal(target.ending.reason, END_SIGNAL);
	add_victim(&targets, 7);

	/* Only the one that is no target is handed over, so neither is counted twice. */
	struct strangers taken = strangers_take(&targets);

	assert_int_equal(taken.victim_count, 1);
	assert_int_equal(taken.victims->pid, 8);
	assert_string_equal(taken.victims->cgroup, "/system.slice/shop.service");
	strangers_correct_ending(&targets, &target);
	assert_int_equal(target.ending.reason, END_OOM);
	assert_int_equal(image.facts.ending.reason, END_OOM);
	assert_int_equal(targets.strangers.victim_count, 0);
	strangers_deinit(&taken);
	strangers_deinit(&targets.strangers);
}

RUN_TESTS(TEST(a_mark_that_comes_after_the_exit_makes_it_an_oom_kill))
