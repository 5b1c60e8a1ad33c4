#include "user/ingest/memory_plan.h"

#include "user/guard/guard.h"
#include "user/profile/profile.h"

/* What is left out of the total budget: the helper's parent, and whatever grows between two
 * reviews. */
#define MARGIN_BYTES (2 * MIB)
#define MARGIN_SHARE 128 /* of the whole, on top of that */

#define MIN_SCRATCH_BYTES (5 * MIB)

/* An image, its copy in a snapshot, and the least of its tables. */
#define BYTES_PER_PROCESS (3 * sizeof(struct image))
#define BYTES_PER_ENDED_IMAGE (sizeof(struct image) + KIB)
#define BYTES_PER_MODULE KIB
#define MAX_ENDED_IMAGES 50000

/* Ceilings, in percent. Nothing is set aside for them. */
enum {
	PROCESSES_SHARE = 9, /* of the whole, when they are found and not named */
	ENDED_IMAGES_SHARE = 2,
	MODULES_SHARE = 1,
	CODE_SHARE = 8,
	PAYLOADS_SHARE = 16,
	RUNTIME_FRAMES_SHARE = 40,
};

/* The most elements that fit in BYTES, as a power of two, up to a limit. */
static uint32_t count_in(uint64_t bytes, size_t element_size, uint32_t limit)
{
	uint32_t count = 1;

	while (count < limit && 2ULL * count * element_size <= bytes)
		count *= 2;
	return count;
}

static struct map_sizes size_maps(const struct capture_options *options, uint64_t total,
				  unsigned cpu_count)
{
	/* One for each CPU, and the rest for threads that are preempted in a walk. */
	uint32_t walkers = count_in(total / 48, sizeof(struct walker), 1024);

	return (struct map_sizes){
		.ring_bytes = count_in(total / 8, 1, 256 * MIB),
		.rule_buckets = count_in(total / 64, sizeof(struct cache_bucket), 1 << 18),
		.stack_buckets = count_in(total / 128, sizeof(struct cache_bucket), 1 << 18),
		.processes =
			options->finds_processes
				? MIN(total / 100 * PROCESSES_SHARE / BYTES_PER_PROCESS, UINT16_MAX)
				: MAX_PROBED_PROCESSES,
		.threads = count_in(total / 64, sizeof(struct traced_thread), 1 << 18),
		.walkers = MAX(walkers, MIN(cpu_count, 4 * walkers)),
		.kernel_stacks = options->frame_pointers ? count_in(total / 16, KIB, 1 << 16) : 1,
		.sampled_buckets = options->samples ? SAMPLED_BUCKETS : 1,
	};
}

struct memory_plan plan_memory(const struct capture_options *options, uint64_t total,
			       unsigned cpu_count)
{
	struct map_sizes maps = size_maps(options, total, cpu_count);
	size_t guard = options->heap || options->gates ? MIN(guard_bytes(cpu_count), total / 8) : 0;
	size_t tables =
		total - map_sizes_bytes(&maps) - guard - MARGIN_BYTES - total / MARGIN_SHARE;
	size_t percent = tables / 100;

	return (struct memory_plan){
		.total = total,
		.maps = maps,
		.tables = tables,
		.min_scratch = MAX(tables / 12, MIN_SCRATCH_BYTES),
		.report = total / 4,
		.code = CODE_SHARE * percent,
		.payloads = PAYLOADS_SHARE * percent,
		.runtime_frames = RUNTIME_FRAMES_SHARE * percent,
		.max_modules = MODULES_SHARE * percent / BYTES_PER_MODULE,
		.max_ended_images =
			MIN(ENDED_IMAGES_SHARE * percent / BYTES_PER_ENDED_IMAGE, MAX_ENDED_IMAGES),
	};
}
