#include "user/ingest/announcements.h"

#include "user/ingest/targets.h"

#include <signal.h>
#include <sys/eventfd.h>

/* Those beyond it are left for the next listing of /proc. */
#define MAX_NEWCOMERS 1024

void strangers_deinit(struct strangers *strangers)
{
	while (strangers->victim_count)
		free(strangers->victims[--strangers->victim_count].cgroup);
	free(strangers->victims);
	free(strangers->newcomers);
}

static struct victim victim_of(const struct victim_record *record)
{
	struct victim victim = {
		.pid = (int)record->head.thread,
		.age = record->age,
		.anonymous_bytes = record->anonymous_bytes,
		.swapped_bytes = record->swapped_bytes,
		.cgroup = xstrdup(""),
	};

	snprintf(victim.name, sizeof(victim.name), "%s", record->name);
	for (int level = 0; level < CGROUP_DEPTH && *record->cgroups[level]; level++)
		victim.cgroup =
			reconcat(victim.cgroup, "/", record->cgroups[level], victim.cgroup, NULL);
	return victim;
}

void strangers_add(struct targets *targets, const struct record_head *head)
{
	struct strangers *strangers = &targets->strangers;

	if (head->type == RECORD_VICTIM)
		*APPEND(strangers->victims, strangers->victim_count) =
			victim_of((const struct victim_record *)head);
	else if (strangers->newcomer_count < MAX_NEWCOMERS)
		*APPEND(strangers->newcomers, strangers->newcomer_count) =
			(struct newcomer){ (int)head->thread,
					   ((const struct new_process_record *)head)->size_class };
	eventfd_write(targets->news, 1);
}

static bool is_target(const struct targets *targets, int pid)
{
	for_each_target(target, targets)
		if (target->process.pid == pid)
			return true;
	return false;
}

struct strangers strangers_take(struct targets *targets)
{
	struct strangers taken = targets->strangers, *kept = &targets->strangers;
	size_t count = taken.victim_count;

	*kept = (struct strangers){ 0 };
	taken.victim_count = 0;
	for (size_t i = 0; i < count; i++)
		if (is_target(targets, taken.victims[i].pid))
			*APPEND(kept->victims, kept->victim_count) = taken.victims[i];
		else
			taken.victims[taken.victim_count++] = taken.victims[i];
	return taken;
}

void strangers_correct_ending(struct targets *targets, struct target *target)
{
	struct strangers *strangers = &targets->strangers;

	for (size_t i = 0; i < strangers->victim_count; i++) {
		if (strangers->victims[i].pid != target->process.pid)
			continue;
		free(strangers->victims[i].cgroup);
		strangers->victims[i] = strangers->victims[--strangers->victim_count];
		target->ending = (struct ending){ END_OOM, SIGKILL };
		for (struct image *image = targets->profile->images; image; image = image->next)
			if (image->facts.serial == target->serial)
				image->facts.ending = target->ending;
		return;
	}
}
