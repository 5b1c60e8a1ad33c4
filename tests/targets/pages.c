/* Uses of address space. */
#include "target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define WRITABLE (PROT_READ | PROT_WRITE)

#define MAPPER(name, ...)                             \
	SITE static char *name(char *at, size_t size) \
	{                                             \
		return use(__VA_ARGS__);              \
	}

MAPPER(reserves, mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0))
MAPPER(touches, mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0))
MAPPER(only_reads, mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0))
MAPPER(then_cut, mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0))
MAPPER(overlays, mmap(at, size, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0))
MAPPER(then_moved, mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0))
MAPPER(moves, mremap(at, size / 2, size, MREMAP_MAYMOVE))
MAPPER(fails, mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0))
MAPPER(takes_huge_pages, mmap(NULL, size, WRITABLE, ANONYMOUS | MAP_HUGETLB, -1, 0))
MAPPER(shares, mmap(NULL, size, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
MAPPER(maps_file, mmap(NULL, size, PROT_READ, MAP_PRIVATE, open(at, O_RDONLY), 0))
MAPPER(moves_break, sbrk((intptr_t)size))
MAPPER(allocates, malloc(size))
MAPPER(aligns, memalign(PAGE, size))
MAPPER(loads, dlopen(at, RTLD_NOW))

SITE static char *attaches(size_t size)
{
	int segment = shmget(IPC_PRIVATE, size, 0600);
	char *at = shmat(segment, NULL, 0);

	shmctl(segment, IPC_RMID, NULL);
	return at;
}

static void *sleep_on(void *unused)
{
	pause();
	return unused;
}

SITE static void starts_threads(int count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 4 * MIB);
	while (count--)
		require(!pthread_create(&thread, &attributes, sleep_on, NULL));
}

static void kinds(long unused)
{
	char *cut = then_cut(NULL, 100 * PAGE), *read = only_reads(NULL, 8 * MIB);

	use(malloc(1));
	reserves(NULL, 4096 * MIB);
	memset(touches(NULL, 16 * MIB), 1, 6 * MIB);
	for (size_t i = 0; i < 8 * MIB; i += PAGE)
		require(!((volatile char *)read)[i]);
	munmap(cut, 10 * PAGE);
	munmap(cut + 40 * PAGE, 5 * PAGE);
	munmap(cut + 99 * PAGE, 1);
	require(munmap(cut + 20 * PAGE + 1, PAGE) < 0);
	overlays(cut + 60 * PAGE, 20 * PAGE);
	moves(then_moved(NULL, MIB), 2 * MIB);
	require(fails(NULL, (size_t)1 << 61) == MAP_FAILED);
	shares(NULL, 3 * PAGE);
	shmdt(attaches(5 * PAGE));
	attaches(7 * PAGE);
	maps_file("/proc/self/exe", 2 * PAGE);
	aligns(NULL, 64 * MIB);
	loads("libm.so.6", 0);
	starts_threads(3);
	moves_break(NULL, 3 * MIB);
	require(sbrk(-(intptr_t)MIB) != (void *)-1);
}

/* Only getline leads to realloc, so a static link puts that far from malloc. */
static void through_the_library(long unused)
{
	use(getline);
	use(malloc(1)); /* or pthread_create might be the one to begin the heap */
	touches(NULL, MIB);
	allocates(NULL, 64 * MIB);
	aligns(NULL, 64 * MIB);
	starts_threads(1);
	loads("./plugin.so", 0);
}

static void like_massif(long unused)
{
	for (int i = 0; i < 4; i++)
		aligns(NULL, 24 * MIB);
	starts_threads(8);
	require(loads("libstdc++.so.6", 0) && loads("libsqlite3.so.0", 0));
}

/* The kernel chooses where, so an address that one thread gives up soon is another's. */
struct piece {
	char *start;
	size_t pages;
};

enum { PIECES = 64, SHUFFLERS = 8 };

static void shuffle_once(struct piece *piece, struct piece *spare, unsigned *seed)
{
	size_t pages = (size_t)rand_r(seed) % 40 + 1, size = piece->pages * PAGE;
	size_t first = piece->pages ? (size_t)rand_r(seed) % piece->pages : 0;
	size_t count = piece->pages ? (size_t)rand_r(seed) % (piece->pages - first) + 1 : 0;
	int choice = rand_r(seed) % 3;

	if (!piece->pages) {
		*piece = (struct piece){ touches(NULL, pages * PAGE), pages };
	} else if (choice == 0) {
		overlays(piece->start + first * PAGE, count * PAGE);
	} else if (choice == 1) {
		char *moved = mremap(piece->start, size, pages * PAGE, MREMAP_MAYMOVE);

		if (moved != MAP_FAILED)
			*piece = (struct piece){ moved, pages };
	} else {
		require(!munmap(piece->start + first * PAGE, count * PAGE));
		/* With no slot for it, the tail just stays. */
		if (!spare->pages)
			*spare = (struct piece){ piece->start + (first + count) * PAGE,
						 piece->pages - first - count };
		piece->pages = first;
	}
}

SITE static void *shuffler(void *number)
{
	struct piece pieces[PIECES] = { { NULL, 0 } };
	unsigned seed = (unsigned)(long)number;

	for (int i = 0; i < 3000; i++) {
		int piece = rand_r(&seed) % PIECES;

		shuffle_once(&pieces[piece], &pieces[(piece + 1) % PIECES], &seed);
	}
	return use(NULL);
}

static void shuffle(long seed)
{
	pthread_t threads[SHUFFLERS];

	for (long i = 0; i < SHUFFLERS; i++)
		require(!pthread_create(&threads[i], NULL, shuffler, (void *)(seed + i)));
	for (int i = 0; i < SHUFFLERS; i++)
		pthread_join(threads[i], NULL);
}

static void slack(long mebibytes)
{
	const size_t size = 1000, count = mebibytes * MIB / size;
	char *list = NULL;

	for (size_t i = 0; i < count; i++) {
		char *block = memset(use(malloc(size)), 1, size);

		if (i % 100 != 99) {
			memcpy(block, &list, sizeof(list));
			list = block;
		}
	}
	while (list) {
		char *block = list;

		memcpy(&list, block, sizeof(list));
		free(block);
	}
}

static void untouched(long count)
{
	for (long i = 0; i < count; i++)
		use(malloc(100000));
}

static void hugetlb(long unused)
{
	memset(takes_huge_pages(NULL, 7 * MIB), 1, 7 * MIB);
	memset(touches(NULL, MIB), 1, MIB);
}

static char *pool;

static void *allocate_in_arena(void *unused)
{
	return use(malloc(1));
}

/* It has the shape of an arena, and there is a true one too. */
static void reserve_pool(long unused)
{
	pthread_t thread;

	pool = reserves(NULL, 256 * MIB);
	pool += -(size_t)pool % (64 * MIB);
	require(!mprotect(pool, 32 * MIB, WRITABLE));
	memset(pool, 1, 4 * MIB);
	require(!pthread_create(&thread, NULL, allocate_in_arena, NULL));
	pthread_join(thread, NULL);
}

static void fill_pool(long unused)
{
	memset(pool, 1, 24 * MIB);
}

static void vast(long unused)
{
	char *terabyte = touches(NULL, MIB * MIB);

	terabyte[0] = terabyte[MIB * MIB - 1] = 1;
}

/* Neighbours differ, so the kernel cannot merge them. */
static void many(long count)
{
	for (long i = 0; i < count; i += 2) {
		*touches(NULL, PAGE) = 1;
		reserves(NULL, PAGE);
		end_burst(i, 4000);
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "kinds", kinds, NULL },
		{ "library", through_the_library, NULL },
		{ "massif", like_massif, NULL },
		{ "shuffle", shuffle, NULL },
		{ "slack", slack, NULL },
		{ "untouched", untouched, NULL },
		{ "vast", vast, NULL },
		{ "many", many, NULL },
		{ "hugetlb", hugetlb, NULL },
		{ "pool", fill_pool, reserve_pool },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
