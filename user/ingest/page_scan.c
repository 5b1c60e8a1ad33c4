#include "user/ingest/page_scan.h"

#include "user/allocators/glibc/mapped_blocks.h"
#include "user/ingest/ingest.h"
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

/* One scan, as it passes between the ingest thread and the one that wants it. */
struct scan_request {
	enum scan_purpose { FOR_SNAPSHOT, FOR_ACCOUNT, FOR_REFRESH, FOR_EXIT } purpose;
	uint32_t slot;	     /* where the search starts, and then where the process was found */
	int pid;	     /* the only one that is wanted; or 0 */
	uint64_t since;	     /* when the round of scans began */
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

static uint64_t size_of(const struct recording *recording)
{
	return recording->image->facts.size.rss_bytes + recording->image->facts.size.swap_bytes;
}

static uint64_t distance(uint64_t left, uint64_t right)
{
	return MAX(left, right) - MIN(left, right);
}

/* By what part of its size the target has changed since its last scan; below 0 if it needs none. */
static double staleness(const struct recorder *recorder, const struct recording *recording)
{
	const struct image_facts *facts = &recording->image->facts;
	const struct memory_size *scanned = &recording->image->residency.size;
	uint64_t size = size_of(recording);
	uint64_t drift = distance(facts->size.rss_bytes, scanned->rss_bytes) +
			 distance(facts->size.swap_bytes, scanned->swap_bytes);

	/* Blocks come and go without any change in size. */
	if (recorder->profile->options.is_shared && !recording->image->blocks &&
	    drift < MAX(MIN_DRIFT_BYTES, size / DRIFT_SHARE))
		return -1;
	return (double)drift / (double)MAX(size, 1);
}

static bool is_due(const struct recording *recording, const struct scan_request *request)
{
	uint64_t largest = recording->largest_scanned;

	if (size_of(recording) >= largest + MAX(MIN_SURGE_BYTES, largest / SURGE_SHARE))
		return true;
	return !request->is_out_of_time && recording->next_scan <= request->since;
}

static struct recording *stalest(const struct recorder *recorder,
				 const struct scan_request *request)
{
	struct recording *chosen = NULL;
	double most = -1;

	for_each_live(recording, recorder, 0) {
		if (!is_due(recording, request) || staleness(recorder, recording) <= most)
			continue;
		chosen = recording;
		most = staleness(recorder, recording);
	}
	return chosen;
}

/* A scan uses the memory that is kept free for a snapshot. While one has that, the scan must fit in
 * the half of the free memory that is never lent to a report. */
static bool has_room_to_scan(const struct image *image)
{
	const struct total_budget *total = &image->profile->total;

	return !total->copied || snapshot_bytes_for_image(image) <= total_budget_left(total) / 2;
}

static void begin(struct recorder *recorder, struct scan_request *request)
{
	uint64_t cpu_time = own_cpu_time();
	struct recording *recording =
		request->purpose == FOR_REFRESH
			? stalest(recorder, request)
			: recorder_next_live(recorder, request->slot, request->pid);

	request->has_begun = recording && (request->purpose == FOR_ACCOUNT ||
					   has_room_to_scan(recording->image));
	if (!request->has_begun)
		return;
	request->slot = recording->slot;
	request->serial = recording->serial;
	request->began = now();
	request->process = process_duplicate(&recording->process);
	recording->largest_scanned = MAX(recording->largest_scanned, size_of(recording));
	scan_begin(&request->scan, recording->image);
	request->cpu_time = own_cpu_time() - cpu_time;
}

static void finish(struct recorder *recorder, struct scan_request *request)
{
	struct recording *recording = recorder->slots[request->slot];
	uint64_t cpu_time = own_cpu_time();

	if (!recording || !recording->image || recording->serial != request->serial)
		return;

	struct image *image = recording->image;
	struct memory_size size = memory_size_of(&request->status.size);

	image_advance(image, now());
	/* A scan that began before the account's start is of the account before. */
	if (request->has_read && request->began >= recording->account_began &&
	    recording_note_size(recording, &request->status.size, request->time)) {
		if (request->purpose == FOR_ACCOUNT) {
			scan_start_account(&request->scan, image, &size);
			recording->account_began = request->began;
		}
		scan_keep(&request->scan, image, &size, request->time);
		recording->has_last_scan = request->purpose == FOR_EXIT;
	}
	for (size_t i = 0; i < request->blocks.count; i++) {
		regions_note_older_block(&image->regions, request->blocks.all[i].start,
					 request->blocks.all[i].end, request->began);
		total_budget_enforce(&recorder->profile->total);
	}
	request->cpu_time += own_cpu_time() - cpu_time;
	recording->next_scan = now() + TIME_SHARE * request->cpu_time;
}

void page_scan_handle(struct recorder *recorder, const struct message *message)
{
	(message->type == MESSAGE_BEGIN_SCAN ? begin : finish)(recorder, message->scan);
}

/* The rest runs on the thread that wants the scan. */

static void add_run(void *context, uint64_t start, uint64_t end, enum page_state state)
{
	struct scan_request *request = context;

	scan_add_run(&request->scan, start, end, state);
	if (request->blocks.process)
		mapped_blocks_add_run(&request->blocks, start, end, state);
}

/* False if there was no process to scan. If it SEEKS_BLOCKS, it leaves the count of those that it
 * found in the request. */
static bool scan_one(struct ingest *ingest, struct scan_request *request, bool seeks_blocks)
{
	ingest_send(ingest, (struct message){ MESSAGE_BEGIN_SCAN, .scan = request });
	if (!request->has_begun)
		return false;

	uint64_t cpu_time = own_cpu_time();
	struct scan *scan = &request->scan;

	request->blocks = (struct mapped_blocks){ 0 };
	if (seeks_blocks)
		request->blocks = (struct mapped_blocks){ .process = &request->process,
							  .regions = scan->regions,
							  .region_count = scan->region_count };
	scan_prepare(scan);
	request->has_read =
		resident_runs(&request->process, request->purpose != FOR_REFRESH, add_run, request);
	request->time = now();
	request->has_read =
		request->has_read && process_read_status(&request->process, &request->status);
	scan_conclude(scan);
	request->cpu_time += own_cpu_time() - cpu_time;
	ingest_send(ingest, (struct message){ MESSAGE_FINISH_SCAN, .scan = request });
	mapped_blocks_deinit(&request->blocks);
	scan_deinit(scan);
	process_close(&request->process);
	return true;
}

void ingest_start_account(struct ingest *ingest, uint32_t slot, int pid)
{
	struct scan_request request = { FOR_ACCOUNT, slot, .pid = pid };

	/* The blocks cut their regions in pieces, and only a new scan tells what each piece has. */
	if (scan_one(ingest, &request, true) && request.blocks.count)
		scan_one(ingest, &request, false);
}

void page_scan_for_snapshot(struct ingest *ingest, int pid)
{
	struct scan_request request = { FOR_SNAPSHOT, .pid = pid };

	while (scan_one(ingest, &request, false))
		request.slot++;
}

/* No rougher size will replace what this finds. */
void ingest_scan_at_exit(struct ingest *ingest, int pid)
{
	if (pthread_mutex_trylock(&ingest->one_scan))
		return;
	scan_one(ingest, &(struct scan_request){ FOR_EXIT, .pid = pid }, false);
	pthread_mutex_unlock(&ingest->one_scan);
}

void ingest_refresh_scans(struct ingest *ingest, size_t most)
{
	if (pthread_mutex_trylock(&ingest->one_scan))
		return;

	uint64_t *paid_at = &ingest->scans_paid_at;
	struct scan_request request = { FOR_REFRESH, .since = now() };

	*paid_at = MAX(*paid_at, request.since - MIN(request.since, SAVING_TIME));
	while (most--) {
		request.is_out_of_time = *paid_at > request.since;
		if (!scan_one(ingest, &request, false))
			break;
		*paid_at =
			MIN(*paid_at + TIME_SHARE * request.cpu_time, request.since + SAVING_TIME);
	}
	pthread_mutex_unlock(&ingest->one_scan);
}
