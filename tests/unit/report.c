/* What the reports say, of profiles that are built by hand. */
#include "model.h"

#include "user/report/remarks.h"
#include "user/report/report.h"

#include <string.h>

static const struct module_name program = { .path = "/srv/shop" };
static const struct module_name runtime = { .path = "/opt/jdk/libjvm.so" };

enum { PROGRAM, RUNTIME };

struct scene {
	struct image *image;
	struct names *names;
	uint64_t next_size;
	struct report_style style;
	enum sort_key sort;
	size_t top;
};

static struct scene new_scene(void)
{
	struct scene scene = { new_image(ROOMY, NULL), names_create(MIB), .next_size = 100000 };

	names_put_module(scene.names, PROGRAM, &program);
	names_put_module(scene.names, RUNTIME, &runtime);
	return scene;
}

static uint64_t named(struct scene *scene, uint32_t module, uint64_t offset, const char *function)
{
	SCOPED struct place *place = xcalloc(1, sizeof(*place) + sizeof(*place->sources));

	place->frame = frame_in_module(module, offset);
	place->source_count = 1;
	place->sources->function = function;
	names_put(scene->names, place);
	return place->frame;
}

/* Each stack ranks below the one before. */
static void add_stack(struct scene *scene, const uint64_t *frames, size_t depth)
{
	union trace_buffer buffer = {
		{ .id = scene->next_size, .depth = depth, .end = WALK_ROOT }
	};
	struct image *image = scene->image;

	trace_pack(&buffer.trace, frames);

	uint32_t stack =
		stacks_intern(&image->profile->stacks, &image->views[VIEW_HEAP], &buffer.trace);

	scene->next_size--;
	image_allocate(image, &(struct allocation){ scene->next_size << 24, scene->next_size * 100,
						    1, stack, 1 });
}

static char *written(const struct scene *scene, struct snapshot *snapshot, format_writer *write)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	SCOPED_SELECTION struct selection *selection = selection_create(snapshot_retain(snapshot));

	snapshot->names = scene->names;
	selection_rank(selection, scene->sort, false);
	selection_keep_top(selection, scene->top, false);
	write(stream, selection, &scene->style);
	fclose(stream);
	return text;
}

static void end_scene(struct scene *scene, struct snapshot *snapshot)
{
	snapshot_release(snapshot);
	profile_destroy(scene->image->profile);
	names_destroy(scene->names);
}

static char *text_at_end(struct scene *scene, enum sort_key sort)
{
	scene->sort = sort;

	struct snapshot *snapshot = ranked_at(scene->image, sort, SECOND);
	char *text = written(scene, snapshot, text_write);

	end_scene(scene, snapshot);
	return text;
}

static void assert_says(const char *text, const char *words)
{
	if (!strstr(text, words))
		fail_msg("no \"%s\" in:\n%.4000s", words, text);
}

static void rows_that_look_alike_say_where_they_part(void **state)
{
	struct scene scene = new_scene();
	uint64_t frames[40];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = frame_in_module(PROGRAM, 0x100 + i);
	frames[0] = named(&scene, PROGRAM, 1, "Cache<int>::add()");
	add_stack(&scene, frames, ARRAY_SIZE(frames));
	frames[30] = named(&scene, PROGRAM, 2, "on_timer");
	add_stack(&scene, frames, ARRAY_SIZE(frames));
	frames[0] = named(&scene, PROGRAM, 3, "Cache<long>::add()");
	add_stack(&scene, frames, ARRAY_SIZE(frames));
	frames[0] = named(&scene, PROGRAM, 4, "unlike_them");
	add_stack(&scene, frames, ARRAY_SIZE(frames));

	SCOPED char *text = text_at_end(&scene, SORT_LIVE);

	assert_says(text, "[differs from #1 at on_timer  shop]\n #3 ");
	assert_says(text, "[differs from #2 at Cache<long>::add()  /srv/shop+0x3]\n #4 ");
	assert_null(strstr(strstr(text, " #4 "), "differs"));
}

static void frames_keep_their_names_among_thousands(void **state)
{
	struct scene scene = new_scene();
	uint64_t frames[MAX_FRAMES];

	for (size_t stack = 0; stack < 11; stack++) {
		for (size_t i = 0; i < MAX_FRAMES; i++)
			frames[i] = frame_in_module(PROGRAM, (stack + 1) << 12 | i);
		frames[1] = frame_in_module(PROGRAM, 0xf);
		add_stack(&scene, frames, MAX_FRAMES);
	}

	SCOPED char *text = text_at_end(&scene, SORT_LIVE);

	assert_says(text, "shop+0x1000\n      shop+0xf\n      shop+0x1002\n");
	assert_says(text, "shop+0xb000\n      shop+0xf\n      shop+0xb002\n");
}

static void wide_and_combining_characters_keep_the_columns(void **state)
{
	struct scene scene = new_scene();
	uint64_t frames[] = {
		named(&scene, PROGRAM, 1,
		      "注文を保存する注文を保存する注文を保存する注文を保存する"),
		named(&scene, PROGRAM, 2, "注文"),
		named(&scene, PROGRAM, 3, "cafe\u0301"),
	};

	add_stack(&scene, frames, ARRAY_SIZE(frames));
	scene.style.width = 52;

	SCOPED char *text = text_at_end(&scene, SORT_LIVE);

	assert_says(text, "      注文を保存する注文を保存する注文を保存…   shop\n"
			  "      注文                                      shop\n"
			  "      cafe\u0301                                      shop\n");
}

static void a_runtimes_own_stack_is_not_folded_away(void **state)
{
	const char *functions[] = { "os::malloc", "Arena::grow", "Parse::merge", "start_thread",
				    "clone3" };
	struct scene scene = new_scene();
	uint64_t frames[ARRAY_SIZE(functions)];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = named(&scene, RUNTIME, i, functions[i]);
	add_stack(&scene, frames, ARRAY_SIZE(frames));
	frames[3] = named(&scene, PROGRAM, 1, "work");
	add_stack(&scene, frames, 4);

	SCOPED char *text = text_at_end(&scene, SORT_LIVE);

	assert_says(text, "Parse::merge  libjvm.so\n      start_thread  libjvm.so\n #2 ");
	assert_says(text, "os::malloc … Parse::merge  (3 frames)\n      work ");
}

static void text_and_page_agree_on_times(void **state)
{
	struct scene scene = new_scene();
	struct image_facts *facts = &scene.image->facts;

	/* The probes are on for 10 s, and again for the last 30 s. */
	facts->traced_from[VIEW_HEAP] = 20 * SECOND;
	facts->probes_off = 30 * SECOND;
	image_restart_heap(scene.image, 75 * SECOND);
	facts->traced_from[VIEW_HEAP] = 75 * SECOND;
	facts->probe_time = 10 * SECOND;

	struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, 105 * SECOND);

	snapshot->began = 5 * SECOND;

	SCOPED char *text = written(&scene, snapshot, text_write);
	SCOPED char *page = written(&scene, snapshot, html_write);
	const char *both[] = { "100 s", "traced only for the last 30 s", "about 25% of a core" };

	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		assert_says(text, both[i]);
		assert_says(page, both[i]);
	}
	end_scene(&scene, snapshot);
}

static void massif_counts_from_when_the_probes_were_live(void **state)
{
	struct scene scene = new_scene();
	struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, 12 * SECOND);

	snapshot->began = 5 * SECOND;

	SCOPED char *massif = written(&scene, snapshot, massif_write);

	assert_says(
		massif,
		"time=7000\nmem_heap_B=0\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=detailed");
	end_scene(&scene, snapshot);
}

static void a_frozen_heap_is_not_called_slack(void **state)
{
	struct scene scene = new_scene();

	add_stack(&scene, (uint64_t[]){ frame_in_module(PROGRAM, 1) }, 1);
	scene.image->facts.traced_from[VIEW_HEAP] = 40 * SECOND;
	scene.image->facts.probes_off = 52 * SECOND;
	image_freeze_heap(scene.image, 52 * SECOND);

	struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, 60 * SECOND);

	snapshot->images->has_residency = true;
	snapshot->images->account.allocator = 10 * MIB;

	SCOPED char *text = written(&scene, snapshot, text_write);
	SCOPED char *json = written(&scene, snapshot, json_write);

	assert_says(text, ": allocator +10.0 MiB, mappings");
	assert_says(text, "taken off after 12 s");
	assert_null(strstr(text, "not resident"));
	assert_says(json, "\"heap_bytes\":null,\"allocator_bytes\":10485760");
	end_scene(&scene, snapshot);
}

static void an_idle_process_gets_advice(void **state)
{
	struct scene scene = new_scene();
	struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, SECOND);

	snapshot->images->has_residency = true;
	snapshot->images->facts.size.rss_bytes = snapshot->images->account.start.rss_bytes =
		9 * MIB;
	snapshot->images->before_tracing[MEMORY_ALLOCATOR].resident_bytes = 7 * MIB;

	SCOPED char *text = written(&scene, snapshot, text_write);

	assert_says(text, "RSS 9.0 MiB, unchanged\n");
	assert_says(text, "the allocator has 7.0 MiB resident from before\n      give it work");
	end_scene(&scene, snapshot);
}

static void scattered_memory_gets_advice(void **state)
{
	for (size_t top = 10; top <= 30; top += 20) {
		struct scene scene = new_scene();

		for (uint64_t i = 1; i <= 55; i++)
			add_stack(&scene, (uint64_t[]){ frame_in_module(PROGRAM, i) }, 1);

		struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, SECOND);

		scene.top = top;

		SCOPED char *text = written(&scene, snapshot, text_write);

		assert_says(text, top == 10 ? "45 more stacks, 429 MiB; --tree sums them"
					    : "25 more stacks, 238 MiB\n");
		end_scene(&scene, snapshot);
	}
}

static void the_final_report_says_how_to_get_names(void **state)
{
	for (int is_named = 0; is_named < 2; is_named++) {
		struct scene scene = new_scene();
		uint64_t frames[] = { frame_in_module(RUNTIME, 1),
				      named(&scene, PROGRAM, 1, is_named ? "work" : NULL) };

		add_stack(&scene, frames, ARRAY_SIZE(frames));

		struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, SECOND);

		snapshot->final = true;

		SCOPED char *text = written(&scene, snapshot, text_write);

		assert_int_equal(!strstr(text, "note: shop lacks names"), is_named);
		end_scene(&scene, snapshot);
	}
}

static void a_rate_that_is_noise_is_left_out(void **state)
{
	struct scene scene = new_scene();

	add_stack(&scene, (uint64_t[]){ frame_in_module(PROGRAM, 1) }, 1);

	struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, 10 * SECOND);
	struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];

	heap->rate = -739;

	SCOPED char *level = written(&scene, snapshot, text_write);

	heap->rate = -1024 * 100;

	SCOPED char *falling = written(&scene, snapshot, text_write);

	assert_null(strstr(level, "B/s"));
	assert_says(falling, "-100 KiB/s");
	end_scene(&scene, snapshot);
}

static void pages_say_why_they_have_no_rows(void **state)
{
	struct scene scene = new_scene();

	regions_map(&scene.image->regions,
		    &(struct new_region){ MIB, MIB, 1,
					  .stack = stack_number(scene.image, VIEW_PAGES, 1) });

	SCOPED char *text = text_at_end(&scene, SORT_TEMPORARY);

	assert_says(text, "no stack ranks by temporary");
}

static void a_leak_passes_larger_stacks_only_if_they_have_been_judged(void **state)
{
	struct scene scene = new_scene();

	for (uint64_t offset = 1; offset <= 3; offset++)
		add_stack(&scene, &(uint64_t){ named(&scene, PROGRAM, offset, "f") }, 1);

	struct snapshot *snapshot = ranked_at(scene.image, SORT_LIVE, 2);
	struct row *rows = snapshot->images->views[VIEW_HEAP].rows;

	rows[0].trend.verdict = VERDICT_FLAT;
	rows[2].trend = (struct trend){ .verdict = VERDICT_GROWING, .rate = 1000 };
	rank_in_place(snapshot, SORT_LIVE, false);
	assert_int_equal(rows[0].trend.verdict, VERDICT_TOO_EARLY);
	assert_int_equal(rows[1].trend.verdict, VERDICT_GROWING);
	assert_int_equal(rows[2].trend.verdict, VERDICT_FLAT);
	end_scene(&scene, snapshot);
}

static void each_loss_says_which_way_the_figures_may_err(void **state)
{
	const struct {
		struct losses losses;
		bool may_be_low, may_be_false;
	} cases[] = {
		{ { .counts[LOSS_EVENTS] = 1 }, true, true },
		{ { .counts = { [LOSS_EVENTS] = 1, [LOSS_ALLOCATION_EVENTS] = 1 } }, true, false },
		{ { .counts = { [LOSS_EVENTS] = 1, [LOSS_RELEASE_EVENTS] = 1 } }, false, true },
		{ { .counts[LOSS_RELEASES] = 1 }, false, true },
		{ { .counts[LOSS_COVERAGE] = 1 }, true, true },
		{ { .counts[LOSS_THINNED] = 1 }, false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED char *text = remark_losses(cases[i].losses, false);

		assert_int_equal(!!strstr(text, "figures may be too low"), cases[i].may_be_low);
		assert_int_equal(!!strstr(text, "leaks may be false"), cases[i].may_be_false);
	}
}

RUN_TESTS(TEST(each_loss_says_which_way_the_figures_may_err),
	  TEST(a_leak_passes_larger_stacks_only_if_they_have_been_judged),
	  TEST(rows_that_look_alike_say_where_they_part),
	  TEST(frames_keep_their_names_among_thousands),
	  TEST(wide_and_combining_characters_keep_the_columns),
	  TEST(a_runtimes_own_stack_is_not_folded_away), TEST(text_and_page_agree_on_times),
	  TEST(massif_counts_from_when_the_probes_were_live),
	  TEST(a_frozen_heap_is_not_called_slack), TEST(an_idle_process_gets_advice),
	  TEST(scattered_memory_gets_advice), TEST(the_final_report_says_how_to_get_names),
	  TEST(a_rate_that_is_noise_is_left_out), TEST(pages_say_why_they_have_no_rows))
