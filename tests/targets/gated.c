/* Scenes for --fast. */
#include "target.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <ucontext.h>

#define MAX_THREADS 256
#define LEAKED_BLOCKS 65536
#define LEAKED_SIZE 1000
#define LEAKING_STACKS 128

static void run_threads(long count, void *(*run)(void *), void *argument)
{
	pthread_t threads[MAX_THREADS];

	for (long i = 0; i < count; i++)
		require(!pthread_create(&threads[i], NULL, run, argument));
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

SITE static void churn(void)
{
	for (int i = 0; i < 4; i++)
		free(use(malloc(250)));
}

/* Each depth is another stack. */
SITE static void leak(long depth)
{
	if (depth)
		leak(depth - 1);
	else
		use(malloc(LEAKED_SIZE));
	use(NULL);
}

static pthread_barrier_t all_started;

static void *leak_share(void *blocks)
{
	pthread_barrier_wait(&all_started);
	for (long i = 0; i < (long)blocks; i++) {
		churn();
		leak(i % LEAKING_STACKS);
	}
	return NULL;
}

static void leak_in_threads(long threads)
{
	require(threads > 0);
	pthread_barrier_init(&all_started, NULL, threads);
	run_threads(threads, leak_share, (void *)(LEAKED_BLOCKS / threads));
}

/* In some allocator or other, each of these goes on to a second entry. */
SITE static void by_realloc(void)
{
	free(use(realloc(use(NULL), 100)));
}

SITE static void by_calloc(void)
{
	free(use(calloc(10, 10)));
}

SITE static void by_memalign(void)
{
	free(use(memalign(16, 100)));
}

SITE static void by_posix_memalign(void)
{
	void *block;

	require(!posix_memalign(&block, 16, 100));
	free(use(block));
}

SITE static void by_malloc(void)
{
	free(use(malloc(100)));
}

SITE static void empty(void)
{
	free(use(malloc(0))); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
}

static void (*const ways[])(void) = { by_realloc,	 by_calloc, by_memalign,
				      by_posix_memalign, by_malloc, empty };

static void nest(long rounds)
{
	while (rounds--)
		for (size_t way = 0; way < sizeof(ways) / sizeof(*ways); way++)
			ways[way]();
}

SITE static void hoard(long count)
{
	void **blocks = calloc(count, sizeof(*blocks));

	for (long i = 0; i < count; i++)
		blocks[i] = malloc(24);
	for (long i = 1; i < count; i++)
		free(blocks[i]);
	free(use(blocks));
}

SITE static void grow_by_mapping(long unused)
{
	use(malloc(64 << 20));
	use(realloc(use(NULL), 64 << 20));
}

/* Parking: each thread single-steps into an entry, and waits in its handler after so many steps. */

#define PARKING_STEPS 20
#define TRAP_FLAG 0x100

static __thread struct parking {
	void *entry;
	long steps; /* still to go */
	int entered;
} parking;
static sem_t parked, released;

static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	parking.entered |= registers[REG_RIP] == (greg_t)parking.entry;
	if (!parking.entered || parking.steps--)
		return;
	registers[REG_EFL] &= ~TRAP_FLAG;
	sem_post(&parked);
	sem_wait(&released);
}

static void *park(void *number)
{
	void *const entries[] = { malloc, free, calloc, realloc, memalign, posix_memalign };
	void *entry = entries[(long)number / PARKING_STEPS], *block = malloc(200);

	free(use(malloc(200)));
	parking = (struct parking){ entry, (long)number % PARKING_STEPS, 0 };
	__asm__ volatile("pushf; orq %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory");
	if (entry == free)
		free(use(block)), block = malloc(200);
	else if (entry == realloc)
		block = realloc(block, 300);
	else if (entry == posix_memalign)
		require(!posix_memalign(&block, 64, 200));
	else
		block = entry == malloc	  ? malloc(200)
			: entry == calloc ? calloc(2, 100)
					  : memalign(64, 200);
	require(block && malloc_usable_size(block) >= 200);
	free(use(memset(block, 1, 200)));
	return NULL;
}

/* Each line releases the threads, and parks others. */
static void park_in_rounds(long rounds)
{
	enum { THREADS = 6 * PARKING_STEPS };
	pthread_t threads[THREADS];

	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	sem_init(&parked, 0, 0);
	sem_init(&released, 0, 0);
	while (rounds--) {
		for (long i = 0; i < THREADS; i++) {
			require(!pthread_create(&threads[i], NULL, park, (void *)i));
			sem_wait(&parked);
		}
		say_and_wait("parked\n");
		for (long i = 0; i < THREADS; i++)
			sem_post(&released);
		for (long i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "leak", leak_in_threads, NULL },  { "nest", nest, NULL },
		{ "hoard", hoard, NULL },	    { "mapping", grow_by_mapping, NULL },
		{ "parked", park_in_rounds, NULL }, { NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
