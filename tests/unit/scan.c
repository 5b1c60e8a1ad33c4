/* Scans of resident pages, and the account that they give. */
#include "model.h"

#include "bpf/abi/records.h"
#include "user/profile/scan.h"

#define PAGES(count) ((int64_t)((count)*PAGE_BYTES))
#define SPACE 600 /* pages */

struct run {
	uint64_t first, end; /* pages */
	enum page_state state;
};

static struct new_region region_at(struct image *image, uint64_t first, uint64_t pages,
				   uint64_t stack, enum memory_kind kind)
{
	return (struct new_region){
		.start = PAGES(first),
		.length = PAGES(pages),
		.time = 1,
		.stack = stack ? stack_number(image, VIEW_PAGES, stack) : BEFORE_TRACING,
		.kind = kind,
	};
}

static void map(struct image *image, uint64_t first, uint64_t pages, uint64_t stack,
		enum memory_kind kind)
{
	struct new_region region = region_at(image, first, pages, stack, kind);

	(stack ? regions_map : regions_adopt)(&image->regions, &region);
}

/* The kernel's counters are taken to be the sums of the runs. */
static void scan_runs(struct image *image, const struct run *runs, size_t count, bool is_start)
{
	struct memory_size size = { 0 };
	struct scan scan;

	scan_begin(&scan, image);
	scan_prepare(&scan);
	for (const struct run *run = runs; run < runs + count; run++) {
		uint64_t bytes = PAGES(run->end - run->first);

		scan_add_run(&scan, PAGES(run->first), PAGES(run->end), run->state);
		*(run->state == PAGE_SWAPPED ? &size.swap_bytes : &size.rss_bytes) += bytes;
		size.anonymous_bytes += run->state == PAGE_ANONYMOUS ? bytes : 0;
	}
	scan_conclude(&scan);
	image->facts.size = size;
	if (is_start)
		scan_start_account(&scan, image, &size);
	scan_keep(&scan, image, &size, SECOND);
	scan_deinit(&scan);
}

#define SCAN(image, is_start, ...)                      \
	scan_runs(image, (struct run[]){ __VA_ARGS__ }, \
		  sizeof((struct run[]){ __VA_ARGS__ }) / sizeof(struct run), is_start)

static void finish(struct image *image, struct snapshot *snapshot)
{
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

static void the_account_tells_heap_from_slack(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	map(image, 100, 100, 1, MEMORY_ALLOCATOR);
	map(image, 300, 9, 2, MEMORY_ANONYMOUS);
	map(image, 400, 50, 3, MEMORY_FILE);
	allocate_at(image, PAGES(110), PAGES(80), 1, 0);
	SCAN(image, false, { 100, 130, PAGE_ANONYMOUS }, { 130, 137, PAGE_SWAPPED },
	     { 305, 310, PAGE_ANONYMOUS }, { 400, 403, PAGE_BACKED }, { 403, 405, PAGE_ANONYMOUS });

	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, SECOND);
	const struct rss_account *account = &snapshot->images->account;
	const struct row *blocks = snapshot->images->views[VIEW_HEAP].rows;
	const struct row *file = &snapshot->images->views[VIEW_PAGES].rows[1];

	assert_int_equal(account->heap, PAGES(20));
	assert_int_equal(account->allocator, PAGES(10));
	assert_int_equal(account->mappings, PAGES(4 + 2));
	assert_int_equal(account->files, PAGES(3));
	assert_int_equal(account->unexplained, PAGES(1));
	assert_int_equal(account->swap, PAGES(7));
	assert_in_range(blocks->resident_bytes, PAGES(20) - 1, PAGES(20) + 1);
	assert_in_range(blocks->swapped_bytes, PAGES(7) - 1, PAGES(7) + 1);
	assert_int_equal(file->part_count, 2);
	assert_int_equal(file->parts[0].reserved_bytes, PAGES(48));
	assert_int_equal(file->parts[0].resident_bytes, PAGES(3));
	assert_int_equal(file->parts[1].kind, MEMORY_ANONYMOUS);
	assert_int_equal(file->parts[1].resident_bytes, PAGES(2));
	finish(image, snapshot);
}

static void an_end_keeps_the_last_scan_and_says_what_came_after(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	map(image, 100, 100, 1, MEMORY_ANONYMOUS);
	map(image, 300, 40, 2, MEMORY_ANONYMOUS);
	SCAN(image, false, { 100, 160, PAGE_ANONYMOUS }, { 300, 340, PAGE_ANONYMOUS });

	struct new_region moved = region_at(image, 1000, 400, 3, MEMORY_ANONYMOUS);

	regions_move(&image->regions, PAGES(100), PAGES(100), SECOND, &moved);
	regions_unmap(&image->regions, PAGES(300), PAGES(10), SECOND);
	image->facts.size.rss_bytes = image->facts.size.anonymous_bytes = PAGES(300);
	profile_end_image(image, (struct ending){ END_OOM, 9 }, 3 * SECOND);

	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, 9 * SECOND);
	const struct rss_account *account = &snapshot->images->account;
	const struct row *rows = snapshot->images->views[VIEW_PAGES].rows;

	assert_int_equal(rows[0].resident_bytes, PAGES(60));
	assert_int_equal(rows[1].resident_bytes, PAGES(30));
	assert_int_equal(account->mappings, PAGES(100));
	assert_int_equal(account->unexplained, PAGES(200));
	assert_int_equal(account->age, 2 * SECOND);
	assert_true(account->is_outdated);
	finish(image, snapshot);
}

/* Whatever is mapped and whatever is in use, each page is counted once, in life and after it. */
static void every_page_is_counted_once(void **state)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct image *image = new_image(ROOMY, NULL);
		uint64_t random = seed, resident = 0, at = 1;
		struct run runs[SPACE];
		size_t count = 0;

		map(image, 1, SPACE, 0, MEMORY_ANONYMOUS);
		for (int i = 0; i < 30; i++)
			map(image, 1 + random_below(&random, SPACE - 40),
			    1 + random_below(&random, 40), 1 + random_below(&random, 5),
			    random_below(&random, MEMORY_KIND_COUNT));
		for (; at < SPACE - 20; at = runs[count++].end + random_below(&random, 5))
			runs[count] = (struct run){ at, at + 1 + random_below(&random, 20),
						    random_below(&random, PAGE_STATE_COUNT) };
		scan_runs(image, runs, count, false);
		if (seed % 2)
			profile_end_image(image, (struct ending){ END_EXIT, 0 }, SECOND);

		struct snapshot *snapshot = ranked_at(image, SORT_LIVE, SECOND);
		const struct image_snapshot *copy = snapshot->images;

		for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
			resident += copy->before_tracing[kind].resident_bytes;
		assert_int_equal(resident + copy->views[VIEW_PAGES].resident_bytes,
				 copy->facts.size.rss_bytes);
		assert_int_equal(copy->account.unexplained, 0);
		finish(image, snapshot);
	}
}

RUN_TESTS(TEST(the_account_tells_heap_from_slack),
	  TEST(an_end_keeps_the_last_scan_and_says_what_came_after),

	  TEST(every_page_is_counted_once))
