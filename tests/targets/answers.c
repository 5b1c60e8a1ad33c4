/* Scenes whose growth, peak, churn and cost per unit are known. */
#include "target.h"

#include <poll.h>
#include <time.h>

#define CACHE_ENTRIES 20000

static void *cache[CACHE_ENTRIES];

static void *touched(size_t size)
{
	return use(memset(use(malloc(size)), 1, size));
}

SITE static void leak(void)
{
	use(touched(300));
}

SITE static void refresh(long entry)
{
	free(cache[entry]);
	cache[entry] = touched(2000);
}

SITE static void temporary(void)
{
	for (int i = 0; i < 10; i++)
		free(touched(64));
}

SITE static void spike(void)
{
	void *block = touched(128 << 20);

	usleep(50000);
	free(block);
}

static void fill_cache(long entries)
{
	for (long i = 0; i < entries; i++)
		refresh(i);
}

/* Goes on until there is input, or for as long as NOW says in milliseconds. */
static void mixed(long entries)
{
	const char *now = getenv("NOW");
	struct pollfd input = { now ? -1 : STDIN_FILENO, POLLIN, 0 };
	long steps = now ? strtol(now, NULL, 10) : -1;

	require(entries > 0 && entries <= CACHE_ENTRIES);
	spike();
	say("spiked\n");
	for (long step = 0; step != steps && !poll(&input, 1, 1); step++) {
		leak();
		refresh(step % entries);
		temporary();
	}
}

SITE static void parse(void)
{
	for (int i = 0; i < 7; i++)
		free(use(malloc(100)));
}

SITE static void keep(long count)
{
	for (long i = 0; i < count; i++)
		use(malloc(1000));
}

SITE static void handle_event(void)
{
	parse();
	keep(3);
	use(NULL);
}

static void events(long count)
{
	for (long i = 0; i < count; i++)
		handle_event();
}

SITE static void small_leak(void)
{
	use(calloc(4, 10));
}

SITE static void grown_leak(void)
{
	void *block = use(malloc(100));

	require(!use(realloc(use(block), (size_t)1 << 60)));
	use(realloc(block, 3000));
}

static void sampled(long count)
{
	for (long i = 0; i < count; i++) {
		small_leak();
		grown_leak();
		parse();
	}
}

SITE static void compute(void)
{
	for (int i = 0; i < 100000; i++)
		use(NULL);
}

/* Clearing a large block is the allocator's work, and long enough for no probe to matter. */
SITE static void clear(void)
{
	free(use(calloc(1, 100000)));
	use(NULL);
}

static void busy(long milliseconds)
{
	while (clock() < milliseconds * 1000) {
		compute();
		for (int i = 0; i < 8; i++)
			clear();
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "mixed", mixed, fill_cache }, { "events", events, NULL },
		{ "sampled", sampled, NULL },	{ "busy", busy, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
