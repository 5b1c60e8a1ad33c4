#include "user/control/page_scan.h"

#include "user/allocators/mapped_blocks.h"
#include "user/base/clock.h"
#include "user/profile/scan.h"

/* Scans between snapshots take one part in this many of a core's time: those of one process, and
 * those of all together. */
#define TIME_SHARE 100

/* The time that they have not used is saved for this long. Nor does one slow scan hold up those of
 * other processes for any longer. */
#define SAVING_TIME (5 * SECOND)

/* Of the processes that were found by a match and have no probes, one is scanned again once it has
 * changed by both of these: so many bytes, and this part of its size. */
#define MIN_DRIFT_BYTES (256 * KIB)
#define DRIFT_SHARE 64

/* A process that has outgrown all of its scans by this part, and by so many bytes, may soon be
 * killed, so it does not wait its turn. As its size must rise geometrically for that, all such
 * scans together cost only several times as much as the last. */
#define SURGE_SHARE 8
#define MIN_SURGE_BYTES MIB

/* One scan, as it passes between the draining thread and the one that wants it. */
struct request {
	/* Picks the target, on the draining thread. NULL if there is none. */
	struct target *(*choose)(const struct targets *targets, const struct request *request);
	uint32_t slot;	/* where the search starts, and then where the target was found */
	int pid;	/* the only one that is wanted; or 0 */
	uint64_t since; /* when the round of scans began */
	bool starts_account, is_last;
	bool is_out_of_time; /* the scans between snapshots have had their share */

	bool has_begun, has_read;
	uint64_t serial, began, time;
	uint64_t cpu_time; /* that it has taken, on both threads */
	struct process process;
	struct process_status status;
	struct scan scan;
	struct mapped_blocks blocks; /* looked for only at the start of an account */
};

static uint64_t own_cpu_time(void)
{
	return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static struct target *next_wanted(const struct targets *targets, const struct request *request)
{
	struct target *target = targets_next(targets, request->slot);

	while (target && (!target->image || (request->pid && request->pid != target->process.pid)))
		target = targets_next(targets, target->slot + 1);
	return target;
}

static uint64_t size_of(const struct target *target)
{
	return target->image->facts.rss_bytes + target->image->facts.swap_bytes;
}

static uint64_t distance(uint64_t left, uint64_t right)
{
	return MAX(left, right) - MIN(left, right);
}

/* By what part of its size the target has changed since its last scan; below 0 if it needs none. */
static double staleness(const struct targets *targets, const struct target *target)
{
	const struct image_facts *facts = &target->image->facts;
	const struct memory_size *scanned = &target->image->residency.size;
	uint64_t size = size_of(target);
	uint64_t drift = distance(facts->rss_bytes, scanned->rss_bytes) +
			 distance(facts->swap_bytes, scanned->swap_bytes);

	/* Blocks come and go without any change in size. */
	if (targets->profile->options.is_shared && !target->image->blocks &&
	    drift < MAX(MIN_DRIFT_BYTES, size / DRIFT_SHARE))
		return -1;
	return (double)drift / (double)MAX(size, 1);
}

static bool is_due(const struct target *target, const struct request *request)
{
	uint64_t largest = target->largest_scanned;

	if (size_of(target) >= largest + MAX(MIN_SURGE_BYTES, largest / SURGE_SHARE))
		return true;
	return !request->is_out_of_time && target->next_scan <= request->since;
}

static struct target *stalest(const struct targets *targets, const struct request *request)
{
	struct target *chosen = NULL;
	double most = -1;

	for_each_target(target, targets) {
		if (!target->image || !is_due(target, request) ||
		    staleness(targets, target) <= most)
			continue;
		chosen = target;
		most = staleness(targets, target);
	}
	return chosen;
}

static void begin(struct targets *targets, void *context)
{
	struct request *request = context;
	uint64_t cpu_time = own_cpu_time();
	struct target *target = request->choose(targets, request);

	request->has_begun = target;
	if (!target)
		return;
	request->slot = target->slot;
	request->serial = target->serial;
	request->began = now();
	request->process = process_duplicate(&target->process);
	target->largest_scanned = MAX(target->largest_scanned, size_of(target));
	scan_begin(&request->scan, target->image);
	request->cpu_time = own_cpu_time() - cpu_time;
}

static void finish(struct targets *targets, void *context)
{
	struct request *request = context;
	struct target *target = targets->slots[request->slot];
	uint64_t cpu_time = own_cpu_time();

	if (!target || !target->image || target->serial != request->serial)
		return;

	struct image *image = target->image;
	struct memory_size size = memory_size_of(&request->status.size);

	image_advance(image, now());
	/* A scan that began before the account's start is of the account before. */
	if (request->has_read && request->began >= target->account_began &&
	    target_note_size(target, &request->status.size, request->time)) {
		if (request->starts_account) {
			scan_start_account(&request->scan, image, &size);
			target->account_began = request->began;
		}
		scan_keep(&request->scan, image, &size, request->time);
		target->has_last_scan = request->is_last;
	}
	for (size_t i = 0; i < request->blocks.count; i++) {
		regions_note_older_block(&image->regions, request->blocks.all[i].start,
					 request->blocks.all[i].end, request->began);
		pool_keep(&targets->profile->pool);
	}
	request->cpu_time += own_cpu_time() - cpu_time;
	target->next_scan = now() + TIME_SHARE * request->cpu_time;
}

static void add_run(void *context, uint64_t start, uint64_t end, enum page_state state)
{
	struct request *request = context;

	scan_add_run(&request->scan, start, end, state);
	if (request->blocks.process)
		mapped_blocks_add_run(&request->blocks, start, end, state);
}

/* False if there was no target to choose. If it SEEKS_BLOCKS, it leaves the count of those that it
 * found in the request. */
static bool scan_one(struct tracer *tracer, struct request *request, bool seeks_blocks)
{
	drain_call(tracer->drain, begin, request);
	if (!request->has_begun)
		return false;

	uint64_t cpu_time = own_cpu_time();
	struct scan *scan = &request->scan;

	request->blocks = (struct mapped_blocks){ 0 };
	if (seeks_blocks)
		mapped_blocks_init(&request->blocks, &request->process, scan->regions,
				   scan->region_count);
	scan_prepare(scan);
	request->has_read =
		resident_runs(&request->process, request->choose != stalest, add_run, request);
	request->time = now();
	request->has_read =
		request->has_read && process_read_status(&request->process, &request->status);
	scan_conclude(scan);
	request->cpu_time += own_cpu_time() - cpu_time;
	drain_call(tracer->drain, finish, request);
	mapped_blocks_deinit(&request->blocks);
	scan_deinit(scan);
	process_close(&request->process);
	return true;
}

void scanning_start_account(struct tracer *tracer, const struct target *target)
{
	struct request request = {
		.choose = next_wanted,
		.slot = target->slot,
		.pid = target->process.pid,
		.starts_account = true,
	};

	/* The blocks cut their regions in pieces, and only a new scan tells what each piece has. */
	if (scan_one(tracer, &request, true) && request.blocks.count)
		scan_one(tracer, &request, false);
}

void scanning_read_all(struct tracer *tracer, int pid)
{
	struct request request = { .choose = next_wanted, .pid = pid };

	while (scan_one(tracer, &request, false))
		request.slot++;
}

/* A scan takes the memory that is kept free for a snapshot, so there is none during one. That has
 * just made its own. */
void scanning_refresh(struct tracer *tracer)
{
	struct request request = { .choose = stalest, .since = now() };

	if (pthread_mutex_trylock(&tracer->reading))
		return;
	tracer->next_scan = MAX(tracer->next_scan, request.since - MIN(request.since, SAVING_TIME));
	for (size_t left = tracer->attached_count; left--;) {
		request.is_out_of_time = tracer->next_scan > request.since;
		if (!scan_one(tracer, &request, false))
			break;
		tracer->next_scan = MIN(tracer->next_scan + TIME_SHARE * request.cpu_time,
					request.since + SAVING_TIME);
	}
	pthread_mutex_unlock(&tracer->reading);
}

void tracer_scan_at_exit(struct tracer *tracer, pid_t pid)
{
	struct request request = { .choose = next_wanted, .pid = pid, .is_last = true };

	/* The target must not wait for a report to be written. */
	if (pthread_mutex_trylock(&tracer->reading))
		return;
	scan_one(tracer, &request, false);
	pthread_mutex_unlock(&tracer->reading);
}
