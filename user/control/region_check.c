#include "user/control/region_check.h"

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/control/internal.h"
#include "user/process/maps.h"
#include "user/profile/doubts.h"

#include <string.h>

/* How long a thread is given, from changing a mapping, to return from its system call. One that
 * takes longer still puts the region right, but has added it to the totals a second time. */
#define TIME_TO_RETURN (20 * MILLISECOND)

/* The part of --max-memory that one list may take. The lists that wait may take as much again. */
#define LISTING_SHARE 64

/* The check of one image. */
struct check {
	int pid;       /* the only one that is wanted; or 0 */
	uint32_t slot; /* where the search for a target starts, and then where it was found */
	uint32_t serial;
	bool has_begun, has_doubts;
	struct process process;
	struct listing listing;
	size_t bytes, room; /* of the list */
};

struct waiting_checks {
	struct check *checks;
	size_t count, bytes;
};

/* Regions that have been thinned are meant to have gaps, and are not called exact. */
static bool can_be_checked(const struct target *target)
{
	return target->image && target->shared->tracing && code_map_is_current(&target->code) &&
	       !target->image->views[VIEW_PAGES].losses.counts[LOSS_THINNED];
}

static void begin_next(struct targets *targets, void *context)
{
	struct check *check = context;
	struct target *target = targets_next(targets, check->slot);

	while (target &&
	       (!can_be_checked(target) || (check->pid && check->pid != target->process.pid)))
		target = targets_next(targets, target->slot + 1);
	if (!target)
		return;
	check->has_begun = true;
	check->slot = target->slot;
	check->serial = target->image->facts.serial;
	check->process = process_duplicate(&target->process);
	doubts_begin(&target->image->regions);
}

/* NULL if the check can go no further, and then it has been ended. */
static struct image *image_under(const struct targets *targets, const struct check *check)
{
	struct target *target = targets->slots[check->slot];

	if (!target || !target->image || target->image->facts.serial != check->serial)
		return NULL;
	if (can_be_checked(target) && check->listing.count)
		return target->image;
	doubts_drop(&target->image->regions);
	return NULL;
}

static void narrow(struct targets *targets, void *context)
{
	struct check *check = context;
	struct image *image = image_under(targets, check);

	check->has_doubts = image && doubts_narrow(&image->regions, &check->listing);
}

static void resolve(struct targets *targets, void *context)
{
	const struct waiting_checks *waiting = context;
	uint64_t time = now();

	for (size_t i = 0; i < waiting->count; i++) {
		struct image *image = image_under(targets, &waiting->checks[i]);

		if (!image)
			continue;
		image_advance(image, time);
		doubts_resolve(&image->regions, &waiting->checks[i].listing, time);
	}
}

static enum memory_kind kind_of(const struct mapping *mapping)
{
	if (mapping->shared && is_shared_memory(mapping->path))
		return MEMORY_SHARED;
	return mapping->inode ? MEMORY_FILE : MEMORY_ANONYMOUS;
}

/* As the list's room runs out it first goes without paths, and then leaves the rest unchecked. */
static void list_mapping(void *context, const struct mapping *mapping)
{
	struct check *check = context;
	struct listing *listing = &check->listing;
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

static void finish_checks(struct tracer *tracer, struct waiting_checks *waiting)
{
	if (!waiting->count)
		return;
	nanosleep(&(struct timespec){ .tv_nsec = TIME_TO_RETURN }, NULL);
	drain_call(tracer->drain, resolve, waiting);
	for (size_t i = 0; i < waiting->count; i++)
		listing_deinit(&waiting->checks[i].listing);
	free(waiting->checks);
	*waiting = (struct waiting_checks){ 0 };
}

void checking_correct_regions(struct tracer *tracer, int pid)
{
	struct waiting_checks waiting = { 0 };
	size_t room = tracer->plan.total / LISTING_SHARE;

	pthread_mutex_lock(&tracer->checking);
	for (uint32_t slot = 0;;) {
		struct check check = { .pid = pid, .slot = slot, .room = room };

		drain_call(tracer->drain, begin_next, &check);
		if (!check.has_begun)
			break;
		slot = check.slot + 1;
		maps_visit(&check.process, list_mapping, &check);
		process_close(&check.process);
		drain_call(tracer->drain, narrow, &check);
		if (!check.has_doubts) {
			listing_deinit(&check.listing);
			continue;
		}
		*APPEND(waiting.checks, waiting.count) = check;
		waiting.bytes += check.bytes;
		if (waiting.bytes > room)
			finish_checks(tracer, &waiting);
	}
	finish_checks(tracer, &waiting);
	pthread_mutex_unlock(&tracer->checking);
}
