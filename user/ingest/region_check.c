#include "user/ingest/region_check.h"

#include "user/base/text.h"
#include "user/ingest/ingest.h"
#include "user/process/maps.h"
#include "user/profile/reconcile.h"

#include <string.h>

/* How long a thread is given, from changing a mapping, to return from its system call. One that
 * takes longer still puts the region right, but has added it to the totals a second time. */
#define TIME_TO_RETURN (20 * MILLISECOND)

/* The part of --max-memory that one list may take. The lists that wait may take as much again. */
#define LISTING_SHARE 64

/* The check of one image. */
struct region_check {
	int pid;       /* the only one that is wanted; or 0 */
	uint32_t slot; /* where the search for a process starts, and then where it was found */
	uint32_t serial;
	bool has_begun, has_differences;
	struct process process;
	struct mapping_list listing;
	size_t bytes, room; /* of the list */
};

/* Those that have found differences, and wait for the records that may explain them. */
struct region_checks {
	struct region_check *checks;
	size_t count, bytes;
};

/* Regions that have been thinned are meant to have gaps, and are not called exact. */
static bool can_be_checked(const struct recording *recording)
{
	return __atomic_load_n(&recording->shared->tracing, __ATOMIC_RELAXED) &&
	       code_map_is_current(&recording->code) &&
	       !recording->image->views[VIEW_PAGES].losses.counts[LOSS_THINNED];
}

static void begin_next(const struct recorder *recorder, struct region_check *check)
{
	struct recording *recording = recorder_next_live(recorder, check->slot, check->pid);

	while (recording && !can_be_checked(recording))
		recording = recorder_next_live(recorder, recording->slot + 1, check->pid);
	if (!recording)
		return;
	check->has_begun = true;
	check->slot = recording->slot;
	check->serial = recording->image->facts.serial;
	check->process = process_duplicate(&recording->process);
	reconcile_begin(&recording->image->regions);
}

/* NULL if the check can go no further, and then it has been ended. */
static struct image *image_under(const struct recorder *recorder, const struct region_check *check)
{
	struct recording *recording = recorder->slots[check->slot];

	if (!recording || !recording->image || recording->image->facts.serial != check->serial)
		return NULL;
	if (can_be_checked(recording) && check->listing.count)
		return recording->image;
	reconcile_cancel(&recording->image->regions);
	return NULL;
}

static void narrow(const struct recorder *recorder, struct region_check *check)
{
	struct image *image = image_under(recorder, check);

	check->has_differences = image && reconcile_narrow(&image->regions, &check->listing);
}

static void resolve(const struct recorder *recorder, const struct region_checks *waiting)
{
	uint64_t time = now();

	for (size_t i = 0; i < waiting->count; i++) {
		struct image *image = image_under(recorder, &waiting->checks[i]);

		if (!image)
			continue;
		image_advance(image, time);
		reconcile_finish(&image->regions, &waiting->checks[i].listing, time);
	}
}

void region_check_handle(const struct recorder *recorder, const struct message *message)
{
	if (message->type == MESSAGE_BEGIN_CHECK)
		begin_next(recorder, message->check);
	else if (message->type == MESSAGE_NARROW_CHECK)
		narrow(recorder, message->check);
	else
		resolve(recorder, message->checks);
}

/* The rest runs on the thread that wants the check. */

static enum memory_kind kind_of(const struct mapping *mapping)
{
	if (mapping->shared && is_shared_memory(mapping->path))
		return MEMORY_SHARED;
	return mapping->inode ? MEMORY_FILE : MEMORY_ANONYMOUS;
}

/* As the list's room runs out it first goes without paths, and then leaves the rest unchecked. */
static void list_mapping(struct region_check *check, const struct mapping *mapping)
{
	struct mapping_list *listing = &check->listing;
	struct listed_mapping listed = {
		.start = mapping->start,
		.end = mapping->end,
		.kind = kind_of(mapping),
		.is_exempt = starts_with(mapping->path, "[uprobes"),
	};

	if (check->bytes >= check->room)
		return;
	if (listed.kind == MEMORY_FILE && check->bytes < check->room / 2) {
		listed.path = xstrdup(mapping->path);
		check->bytes += footprint(strlen(listed.path) + 1);
	}
	check->bytes += sizeof(listed);
	if (check->bytes >= check->room) {
		listed.end = UINT64_MAX;
		listed.is_exempt = true;
	}
	*APPEND(listing->mappings, listing->count) = listed;
}

static void finish_checks(struct ingest *ingest, struct region_checks *waiting)
{
	if (!waiting->count)
		return;
	nanosleep(&(struct timespec){ .tv_nsec = TIME_TO_RETURN }, NULL);
	ingest_send(ingest, (struct message){ MESSAGE_RESOLVE_CHECKS, .checks = waiting });
	for (size_t i = 0; i < waiting->count; i++)
		mapping_list_deinit(&waiting->checks[i].listing);
	free(waiting->checks);
	*waiting = (struct region_checks){ 0 };
}

void ingest_check_regions(struct ingest *ingest, int pid)
{
	struct region_checks waiting = { 0 };
	size_t room = ingest->options.plan.total / LISTING_SHARE;

	pthread_mutex_lock(&ingest->one_check);
	for (uint32_t slot = 0;;) {
		struct region_check check = { .pid = pid, .slot = slot, .room = room };

		ingest_send(ingest, (struct message){ MESSAGE_BEGIN_CHECK, .check = &check });
		if (!check.has_begun)
			break;
		slot = check.slot + 1;
		for_each_mapping(mapping, &check.process)
			list_mapping(&check, mapping);
		process_close(&check.process);
		ingest_send(ingest, (struct message){ MESSAGE_NARROW_CHECK, .check = &check });
		if (!check.has_differences) {
			mapping_list_deinit(&check.listing);
			continue;
		}
		*APPEND(waiting.checks, waiting.count) = check;
		waiting.bytes += check.bytes;
		if (waiting.bytes > room)
			finish_checks(ingest, &waiting);
	}
	finish_checks(ingest, &waiting);
	pthread_mutex_unlock(&ingest->one_check);
}
