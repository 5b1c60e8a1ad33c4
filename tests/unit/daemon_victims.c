/* The kernel marks an OOM victim after it has sent SIGKILL, so the two records come in any order.
 */
#include "unit.h"

#include "user/ingest/recorder.h"

#include <signal.h>

static void add_victim(struct recorder *recorder, uint32_t pid)
{
	const struct victim_record record = {
		.head = { RECORD_VICTIM, .thread = pid },
		.name = "shopd",
		.cgroups = { "shop.service", "system.slice" },
	};

	announcements_add(&recorder->announcements, &record.head);
}

static void a_mark_that_comes_after_the_exit_makes_it_an_oom_kill(void **unused)
{
	const struct ending killed = { END_SIGNAL, SIGKILL };
	struct image image = { .facts = { .serial = 3, .ending = killed } };
	struct profile profile = { .images = &image };
	struct recorder recorder = { .slot_count = 1, .profile = &profile, .changed = -1 };
	struct recording recording = { &recorder, .process.pid = 7, .serial = 3,
				       .final_state.ending = killed };
	struct recording *slot = &recording;

	recorder.slots = &slot;
	add_victim(&recorder, 8);
	recording_check_for_oom_kill(&recording);
	assert_int_equal(recording_state(&recording).ending.reason, END_SIGNAL);
	add_victim(&recorder, 7);

	/* Only the one that is no target is handed over, so neither is counted twice. */
	struct announcements taken = recorder_take_changes(&recorder).announcements;

	assert_int_equal(taken.victim_count, 1);
	assert_int_equal(taken.victims->pid, 8);
	assert_string_equal(taken.victims->cgroup, "/system.slice/shop.service");
	recording_check_for_oom_kill(&recording);
	assert_int_equal(recording_state(&recording).ending.reason, END_OOM);
	assert_int_equal(image.facts.ending.reason, END_OOM);
	assert_int_equal(recorder.announcements.victim_count, 0);
	announcements_deinit(&taken);
	announcements_deinit(&recorder.announcements);
}

RUN_TESTS(TEST(a_mark_that_comes_after_the_exit_makes_it_an_oom_kill))
