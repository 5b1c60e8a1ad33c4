/* Memory that grows where the probes cannot see it, and memory that only looks like that.
 *
 * Most scenes make 20 MB resident. The argument is a number of small blocks to take from the C
 * library beside that. */
#include "target.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#define BLOCKS 20000
#define BLOCK_BYTES 1000
#define GROWTH ((size_t)BLOCKS * BLOCK_BYTES)

/* jemalloc's slow path, which is all that is left to call once its malloc has been inlined. */
void *je_malloc_default(size_t size) __attribute__((weak));

/* The C library's own calls of malloc do not reach a copy of it that is hidden in the program. */
SITE static void takes_from_libc(long count)
{
	while (count--)
		use(strdup(use("a small block")));
}

SITE static void leaks(long count)
{
	takes_from_libc(count);
	for (int i = 0; i < BLOCKS; i++)
		memset(use(malloc(BLOCK_BYTES)), 1, BLOCK_BYTES);
}

/* Leaves the allocator with room for the whole scene, none of which is resident. */
static void makes_room(long unused)
{
	free(use(malloc(2 * GROWTH)));
}

SITE static void bypasses_entries(long count)
{
	while (count--)
		use(malloc(BLOCK_BYTES));
	for (int i = 0; i < BLOCKS; i++)
		memset(use(je_malloc_default(BLOCK_BYTES)), 1, BLOCK_BYTES);
}

static char *arena;

SITE static void maps_arena(long unused)
{
	arena = use(mmap(NULL, GROWTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void fills_arena(long count)
{
	takes_from_libc(count);
	memset(arena, 1, GROWTH);
}

static void maps_and_fills(long count)
{
	maps_arena(0);
	fills_arena(count);
}

static void moves_break(long count)
{
	takes_from_libc(count);
	memset(sbrk(GROWTH), 1, GROWTH);
}

static void only_reserves(long count)
{
	takes_from_libc(count);
	maps_arena(0);
}

static void fills_buffer(long unused)
{
	static char buffer[1 << 20];

	use(memset(buffer, 1, sizeof(buffer)));
}

static void *use_stack(void *barrier)
{
	use(memset(alloca(GROWTH / 4), 1, GROWTH / 4));
	pthread_barrier_wait(barrier);
	pause();
	return NULL;
}

static void fills_stacks(long unused)
{
	static pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 5);
	for (int i = 0; i < 4; i++)
		require(!pthread_create(&thread, NULL, use_stack, &barrier));
	pthread_barrier_wait(&barrier);
}

static void fills_own_stack(long unused)
{
	use(memset(alloca(GROWTH / 4), 1, GROWTH / 4));
}

static void reads_a_file(long unused)
{
	static char block[GROWTH / 1000];
	int fd = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);

	for (int i = 0; i < 1000; i++)
		require(write(fd, block, sizeof(block)) == sizeof(block));
	use(mmap(NULL, GROWTH, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "leak", leaks, NULL },
		{ "leak-into-room", leaks, makes_room },
		{ "bypass", bypasses_entries, NULL },
		{ "arena", maps_and_fills, NULL },
		{ "older-arena", fills_arena, maps_arena },
		{ "break", moves_break, NULL },
		{ "reserve", only_reserves, NULL },
		{ "buffer", fills_buffer, NULL },
		{ "stacks", fills_stacks, NULL },
		{ "own-stack", fills_own_stack, NULL },
		{ "file", reads_a_file, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
