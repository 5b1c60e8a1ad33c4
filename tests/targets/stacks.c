/* Stacks that are hard to walk. Each allocates once, so its first sight must be whole. */
#include "target.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#define LEAF(name)                  \
	SITE static void name(void) \
	{                           \
		use(malloc(100));   \
	}

LEAF(in_first_deep)
LEAF(in_too_deep)
LEAF(in_handler)
LEAF(in_handler_on_own_stack)
LEAF(in_realigned)
LEAF(in_huge_frame)
LEAF(in_fiber)
LEAF(in_thread)
LEAF(in_generated)
LEAF(in_exit_handler)
LEAF(in_main_loop)

SITE static void recurse(int depth, void (*leaf)(void))
{
	if (depth)
		recurse(depth - 1, leaf);
	else
		leaf();
	use(NULL);
}

SITE static void first_caller(void)
{
	recurse(300, in_first_deep);
	use(NULL);
}

SITE static void second_caller(void)
{
	recurse(300, in_first_deep);
	use(NULL);
}

SITE static void on_signal(int signal)
{
	(signal == SIGUSR1 ? in_handler : in_handler_on_own_stack)();
	use(NULL);
}

SITE static void raises(int signal)
{
	static char stack[1 << 16];
	struct sigaction action = { .sa_handler = on_signal };

	action.sa_flags = signal == SIGUSR2 ? SA_ONSTACK : 0;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(signal, &action, NULL);
	raise(signal);
	use(NULL);
}

SITE static void realigns(size_t size)
{
	_Alignas(256) char aligned[256];

	use(alloca(size));
	use(aligned);
	in_realigned();
	use(aligned);
}

SITE static void has_huge_frame(void)
{
	char untouched[2 << 20];

	use(untouched);
	in_huge_frame();
	use(untouched);
}

SITE static void fiber_main(void)
{
	in_fiber();
	use(NULL);
}

#ifdef __GLIBC__
static void run_fiber(void)
{
	static char stack[1 << 16];
	ucontext_t back, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &back;
	makecontext(&fiber, fiber_main, 0);
	swapcontext(&back, &fiber);
}
#else
#define run_fiber fiber_main
#endif

SITE static void *thread_main(void *name)
{
	prctl(PR_SET_NAME, name);
	in_thread();
	return use(NULL);
}

static void run_thread(const char *name)
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, thread_main, (void *)name));
	pthread_join(thread, NULL);
}

static void all(long unused)
{
	first_caller();
	second_caller();
	recurse(600, in_too_deep);
	raises(SIGUSR1);
	raises(SIGUSR2);
	realigns(1000);
	has_huge_frame();
	run_fiber();
	run_thread("pool-1");
	run_thread("pool-22");
	use(NULL);
}

static void exits(long unused)
{
	atexit(in_exit_handler);
	exit(0);
}

SITE static void main_loop(void)
{
	in_main_loop();
	exit(0);
}

SITE static void never_returns(long unused)
{
	realigns(1000);
	main_loop();
	use(NULL);
}

static void awkward_names(long unused)
{
	prctl(PR_SET_NAME, "a\033[31m\"\xff\nb");
	run_thread("t\033]0;\xc2\x9b");
	use(NULL);
}

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char generated_code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };

SITE static void generated(long with_map)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memcpy(code, generated_code, sizeof(generated_code));
	require(!mprotect(code, 4096, PROT_READ | PROT_EXEC));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = with_map ? fopen(path, "w") : NULL;

	if (map) {
		fprintf(map, "%lx 100 stale name\n%lx 8 jit:hot loop\n", (long)code, (long)code);
		fclose(map);
	}
	((void (*)(void (*)(void)))code)(in_generated);
	use(NULL);
}

static void in_tiers(void)
{
	use(malloc(100));
	use(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	use(NULL);
}

/* Runs through COUNT copies of the code, 16 bytes apart. The test writes the map. */
SITE static void tiers(long count)
{
	char *code = mmap((void *)0x12340000, 4096, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	for (long i = 0; i < count; i++)
		memcpy(code + 16 * i, generated_code, sizeof(generated_code));
	require(!mprotect(code, 4096, PROT_READ | PROT_EXEC));
	for (long i = 0; i < count; i++)
		((void (*)(void (*)(void)))(code + 16 * i))(in_tiers);
	use(NULL);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "all", all, NULL },
		{ "exits", exits, NULL },
		{ "never_returns", never_returns, NULL },
		{ "names", awkward_names, NULL },
		{ "generated", generated, NULL },
		{ "tiers", tiers, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
