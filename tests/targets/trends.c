/* Scenes that grow, or only seem to. Each goes on until there is input. */
#include "target.h"

#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>

#define PAGE 4096L
#define ENTRIES 40000L
#define SCRAPS 5000

static int goes_on(int pause_ms)
{
	return !poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, pause_ms);
}

static void *touched(size_t size)
{
	return use(memset(use(malloc(size)), 1, size));
}

static size_t between(size_t low, size_t high)
{
	return low + (size_t)random() % (high - low);
}

static struct entry {
	void *value;
} * cache[ENTRIES];
static long insertions;

SITE static void cache_put(void)
{
	struct entry **slot = &cache[insertions++ % ENTRIES], *old = *slot;

	*slot = touched(64);
	(*slot)->value = touched(between(200, 3000));
	if (old)
		free(old->value);
	free(old);
}

SITE static void open_session(void)
{
	void *session = touched(between(300, 1800));

	if (random() % 10)
		free(session);
}

/* With HAS_ROOM the heap is left with free memory, which the leak fills without adding to RSS. */
static void fill_cache(long has_room)
{
	static void *scraps[SCRAPS];

	for (long i = 0; i < 2 * ENTRIES; i++)
		cache_put();
	for (long i = 0; has_room && i < SCRAPS; i++) {
		scraps[i] = touched(4000);
		touched(200);
	}
	for (long i = 0; has_room && i < SCRAPS; i++)
		free(scraps[i]);
}

static void full_cache(long unused)
{
	while (goes_on(1)) {
		cache_put();
		open_session();
	}
}

static char *buffer;
static size_t buffer_size;

SITE static void append(size_t size)
{
	buffer = use(realloc(buffer, buffer_size + size));
	memset(buffer + buffer_size, 1, size);
	buffer_size += size;
}

static void make_buffer(long size)
{
	append(size);
}

static void creep(long unused)
{
	while (goes_on(10))
		append(1000);
}

static void *work(void *unused)
{
	return unused;
}

SITE static void spawn(void)
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, work, NULL));
}

SITE static void map_used(void)
{
	memset(use(mmap(NULL, 16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			0)),
	       1, 16 * PAGE);
}

static void unjoined(long unused)
{
	for (int i = 0; i < 2000 && goes_on(30); i++) {
		spawn();
		map_used();
	}
}

static void reserve(long size)
{
	buffer = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE static void commit(char *start, size_t size)
{
	memset(use(mmap(start, size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)),
	       1, size);
}

/* As a JVM does with its metaspace. */
static void commit_reserved(long size)
{
	for (long at = 0; at < size && goes_on(20); at += 16 * PAGE)
		commit(buffer + at, 16 * PAGE);
}

SITE static char *make_table(long size)
{
	char *table = use(malloc(size));

	madvise(table - (size_t)table % PAGE, size, MADV_NOHUGEPAGE);
	return table;
}

SITE static void make_spare(long size)
{
	use(malloc(size));
}

static void fill_table(long size)
{
	char *table = make_table(size);

	make_spare(2 * size);
	for (long at = 0; at < size && goes_on(10); at += 4 * PAGE)
		use(memset(table + at, 1, 4 * PAGE));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "full_cache", full_cache, fill_cache },
		{ "creep", creep, make_buffer },
		{ "unjoined", unjoined, NULL },
		{ "commit", commit_reserved, reserve },
		{ "fill", fill_table, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
