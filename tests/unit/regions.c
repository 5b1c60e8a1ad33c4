/* Segments, moves with gaps, and the check against the kernel's list, each against a plain model.
 */
#include "model.h"

#include "user/profile/reconcile.h"

#define PAGES 300
#define BASE ((uint64_t)1 << 30)
#define ROUNDS 400

static uint64_t address_of(uint64_t page)
{
	return BASE + page * PAGE_BYTES;
}

static struct new_region region_at(struct image *image, uint64_t page, uint64_t count,
				   uint64_t stack)
{
	return (struct new_region){
		.start = address_of(page),
		.length = count * PAGE_BYTES,
		.stack = stack_number(image, VIEW_PAGES, stack),
	};
}

static void map(struct image *image, uint64_t page, uint64_t count, uint64_t stack)
{
	struct new_region region = region_at(image, page, count, stack);

	regions_map(&image->regions, &region);
}

static void unmap(struct image *image, uint64_t page, uint64_t count)
{
	regions_unmap(&image->regions, address_of(page), count * PAGE_BYTES, 0);
}

static void assert_mapped(const struct image *image, const bool *mapped)
{
	uint64_t count = 0;

	for (uint64_t page = 0; page < PAGES; page++) {
		assert_int_equal(ranges_find(&image->regions.ranges, address_of(page)) != NULL,
				 mapped[page]);
		count += mapped[page];
	}
	assert_int_equal(image->views[VIEW_PAGES].cost.live_bytes, count * PAGE_BYTES);
}

/* A page of the model: for one of a segment, its number in the segment plus one. */
struct page {
	bool is_mapped;
	uint64_t in_segment;
};

static void segments_go_whole_and_gaps_stay_gaps(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	struct page model[PAGES] = { 0 };
	uint64_t random = 1;

	for (int round = 0; round < 10 * ROUNDS; round++) {
		uint64_t count = 1 + random_below(&random, 20), choice = random_below(&random, 5);
		/* Few places, so that a segment is often asked for where it was attached. */
		uint64_t page = 5 * random_below(&random, (PAGES - 20) / 5);
		uint64_t from = (page + PAGES / 2) % (PAGES - 20);
		struct new_region region = region_at(image, page, count, 1);
		bool mapped[PAGES];

		region.is_segment = choice == 0;
		if (choice <= 1) {
			regions_map(&image->regions, &region);
			for (uint64_t i = 0; i < count; i++)
				model[page + i] = (struct page){ true, choice ? 0 : i + 1 };
		} else if (choice == 2) {
			unmap(image, page + 1, count / 2);
			memset(&model[page + 1], 0, count / 2 * sizeof(*model));
		} else if (choice == 3) {
			regions_detach(&image->regions, region.start, 0);
			for (uint64_t i = page; i < PAGES; i++)
				if (model[i].in_segment == i - page + 1)
					model[i] = (struct page){ 0 };
		} else if (model[from].is_mapped) {
			regions_move_pieces(&image->regions, address_of(from), false, 0, &region);
			for (uint64_t i = 0; i < count; i++)
				if (model[from + i].is_mapped)
					model[page + i] = model[from + i];
			memset(&model[from], 0, count * sizeof(*model));
		}
		for (uint64_t i = 0; i < PAGES; i++)
			mapped[i] = model[i].is_mapped;
		assert_mapped(image, mapped);
	}
	profile_destroy(image->profile);
}

struct change {
	uint64_t page, count;
	bool maps;
};

/* The kernel, and the records that have yet to arrive. */
struct world {
	struct image *image;
	uint64_t random;
	bool mapped[PAGES];
	struct change on_the_way[16];
	size_t count;
};

static void make_changes(struct world *world, bool are_told)
{
	for (uint64_t left = random_below(&world->random, 4); left; left--) {
		struct change change = { random_below(&world->random, PAGES - 30),
					 1 + random_below(&world->random, 30),
					 random_below(&world->random, 2) };

		memset(&world->mapped[change.page], change.maps, change.count);
		if (are_told)
			world->on_the_way[world->count++] = change;
	}
}

static void deliver(struct world *world, size_t count)
{
	for (const struct change *change = world->on_the_way; change < world->on_the_way + count;
	     change++) {
		if (change->maps)
			map(world->image, change->page, change->count, 1);
		else
			unmap(world->image, change->page, change->count);
	}
	world->count -= count;
	memmove(world->on_the_way, world->on_the_way + count,
		world->count * sizeof(*world->on_the_way));
}

static struct mapping_list list(const bool *mapped)
{
	struct mapping_list listing = { 0 };

	for (uint64_t page = 0; page < PAGES; page++) {
		if (mapped[page] && (!page || !mapped[page - 1]))
			*APPEND(listing.mappings, listing.count) =
				(struct listed_mapping){ .start = address_of(page) };
		if (mapped[page])
			listing.mappings[listing.count - 1].end = address_of(page + 1);
	}
	return listing;
}

static void a_check_mends_what_was_missed_while_the_process_runs_on(void **state)
{
	struct world world = { .image = new_image(ROOMY, NULL), .random = 1 };
	struct regions *regions = &world.image->regions;
	int mended = 0;

	for (int round = 0; round < ROUNDS; round++) {
		make_changes(&world, false);
		make_changes(&world, true);
		reconcile_begin(regions);
		make_changes(&world, true);

		struct mapping_list listing = list(world.mapped);

		make_changes(&world, true);
		deliver(&world, random_below(&world.random, world.count + 1));
		mended += reconcile_narrow(regions, &listing);
		make_changes(&world, true);
		deliver(&world, random_below(&world.random, world.count + 1));
		reconcile_finish(regions, &listing, 0);
		deliver(&world, world.count);
		assert_mapped(world.image, world.mapped);
		assert_int_equal(regions->unconfirmed.count, 0);
		mapping_list_deinit(&listing);
	}
	assert_true(mended > ROUNDS / 2);
	profile_destroy(world.image->profile);
}

static void the_list_of_a_process_that_is_leaving_is_not_believed(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	const bool only_the_first[PAGES] = { true };
	struct mapping_list listing = list(only_the_first);

	map(image, 0, 10, 1);
	regions_adopt(&image->regions, &(struct new_region){ .start = address_of(20),
							     .length = PAGE_BYTES,
							     .kind = MEMORY_LIBRARY });
	reconcile_begin(&image->regions);
	assert_false(reconcile_narrow(&image->regions, &listing));
	assert_int_equal(image->regions.unconfirmed.count, 0);
	mapping_list_deinit(&listing);
	profile_destroy(image->profile);
}

RUN_TESTS(TEST(segments_go_whole_and_gaps_stay_gaps),
	  TEST(a_check_mends_what_was_missed_while_the_process_runs_on),
	  TEST(the_list_of_a_process_that_is_leaving_is_not_believed))
