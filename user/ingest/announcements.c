#include "user/ingest/announcements.h"

#include "user/base/memory.h"

/* Those beyond it are left for the next listing of /proc. */
#define MAX_NEW_PROCESSES 1024

void announcements_deinit(struct announcements *announcements)
{
	while (announcements->victim_count)
		free(announcements->victims[--announcements->victim_count].cgroup);
	free(announcements->victims);
	free(announcements->new_processes);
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

void announcements_add(struct announcements *announcements, const struct record_head *head)
{
	if (head->type == RECORD_VICTIM)
		*APPEND(announcements->victims, announcements->victim_count) =
			victim_of((const struct victim_record *)head);
	else if (announcements->new_process_count < MAX_NEW_PROCESSES)
		*APPEND(announcements->new_processes,
			announcements->new_process_count) = (struct new_process){
			(int)head->thread, ((const struct new_process_record *)head)->size_class
		};
}

struct victim *announcements_find_victim(const struct announcements *announcements, int pid)
{
	for (size_t i = 0; i < announcements->victim_count; i++)
		if (announcements->victims[i].pid == pid)
			return &announcements->victims[i];
	return NULL;
}
