#include "user/tracer/plan.h"

#include "user/profile/profile.h"

/* Libraries' data, threads' stacks, and the call frame information in use. */
#define FIXED_BYTES (5 * MIB)
#define BYTES_PER_MODULE KIB
#define BYTES_PER_ENDED_IMAGE (sizeof(struct image) + KIB)

/* A traced process's image, the copy in a snapshot, and the least of its tables. */
#define BYTES_PER_PROCESS (3 * sizeof(struct image))
#define PROCESSES_SHARE 9 /* of the whole, when they are found and not named */

/* Percentages of what the maps leave. A snapshot can hold on to as many stacks and regions as the
 * tables do, so those shares are set aside twice. */
enum {
	STACKS_SHARE = 11,
	REGIONS_SHARE = 6,
	NAMES_SHARE = 6,
	JAVA_SHARE = 4,
	ATTACHMENTS_SHARE = 3,
	CODE_SHARE = 1,
	MODULES_SHARE = 1,
	IMAGES_SHARE = 2,
	HELPER_SHARE = 22,
	BLOCKS_SHARE = 100 - 2 * (STACKS_SHARE + REGIONS_SHARE) - NAMES_SHARE - JAVA_SHARE -
		       ATTACHMENTS_SHARE - CODE_SHARE - MODULES_SHARE - IMAGES_SHARE - HELPER_SHARE,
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

struct plan plan_memory(const struct capture_options *options, uint64_t total, unsigned cpu_count)
{
	struct map_sizes maps = size_maps(options, total, cpu_count);
	size_t percent = (total - FIXED_BYTES - map_sizes_bytes(&maps) -
			  maps.processes * BYTES_PER_PROCESS) /
			 100;
	/* A view that is not traced leaves its share to the other. */
	unsigned regions =
		!options->pages ? 0 : REGIONS_SHARE + (options->heap ? 0 : BLOCKS_SHARE / 2);
	unsigned blocks = BLOCKS_SHARE + 2 * REGIONS_SHARE - 2 * regions;

	return (struct plan){
		.total = total,
		.maps = maps,
		.blocks = blocks * percent,
		.stacks = STACKS_SHARE * percent,
		.regions = regions * percent,
		.code = CODE_SHARE * percent,
		.attachments = ATTACHMENTS_SHARE * percent,
		.names = NAMES_SHARE * percent,
		.java = JAVA_SHARE * percent,
		.helper = HELPER_SHARE * percent,
		.max_modules = MODULES_SHARE * percent / BYTES_PER_MODULE,
		.max_ended_images = IMAGES_SHARE * percent / BYTES_PER_ENDED_IMAGE,
	};
}
