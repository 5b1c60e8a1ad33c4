#include "user/profile/account.h"

/* A scan is outdated once the growth since then is more than both of these: so many bytes, and
 * this part of the growth that the scan saw. */
#define MIN_OUTDATING_BYTES (128 * KIB)
#define OUTDATING_SHARE 8

/* What came during the scan, behind its back, is UNEXPLAINED too. */
static bool is_outdated(const struct residency *residency, const struct memory_size *size,
			int64_t unexplained)
{
	int64_t seen = memory_in_use(&residency->size) - memory_in_use(&residency->start);
	int64_t since = MAX(memory_in_use(size) - memory_in_use(&residency->size), unexplained);

	return since > (int64_t)MIN_OUTDATING_BYTES && since > seen / OUTDATING_SHARE;
}

struct rss_account account_of_residency(const struct residency *residency,
					const struct memory_size *size, uint64_t time)
{
	const struct memory_size *start = &residency->start;
	struct rss_account account = {
		.start = *start,
		.heap = residency->heap,
		.allocator = residency->allocator,
		.files = (int64_t)(memory_size_of_files(size) - memory_size_of_files(start)),
		.shared = (int64_t)(size->shared_bytes - start->shared_bytes),
		.older_blocks = residency->older_blocks,
		.swap = (int64_t)(size->swap_bytes - start->swap_bytes),
		.age = time - MIN(time, residency->time),
	};

	account.mappings = residency->mappings + account.shared;
	account.unexplained = (int64_t)(size->rss_bytes - start->rss_bytes) - account.heap -
			      account.allocator - account.mappings - account.files;
	account.is_outdated = is_outdated(residency, size, account.unexplained);
	return account;
}

void account_merge_heap(struct rss_account *account)
{
	/* The figures of a saved profile may be anything, so the sum must be allowed to wrap. */
	account->allocator = (int64_t)((uint64_t)account->allocator + (uint64_t)account->heap);
	account->heap = 0;
}
