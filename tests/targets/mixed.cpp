/* usage: mixed play SEED
 * Leaves, suspends and interrupts the allocator in every way that a program can, in a seeded order.
 * It prints what happened, which must not depend on whether it is traced, and what it has leaked.
 * ACTS in the environment says how many acts there are. */
#include "target.h"

#include <csetjmp>
#include <csignal>
#include <execinfo.h>
#include <new>
#include <pthread.h>
#include <random>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

namespace
{

constexpr size_t page_bytes = 4096, stack_bytes = 256 << 10;
volatile size_t too_much = (size_t)1 << 48;

std::mt19937 generator; // NOLINT(cert-msc32-c,cert-msc51-cpp): the scene seeds it
size_t below(size_t limit)
{
	return generator() % limit;
}

template <typename... Values> void tell(const char *format, Values... values)
{
	char line[128];

	snprintf(line, sizeof(line), format, values...);
	say(line);
}

/* What one function has leaked. */
struct account {
	const char *function;
	size_t bytes, count;
};

void book(account &leaks, void *block, size_t size)
{
	require(use(block) != nullptr);
	leaks.bytes += size;
	leaks.count++;
}

account afterwards = { "leak_afterwards", 0, 0 }, in_handler = { "leak_in_new_handler", 0, 0 },
	in_signal = { "leak_in_signal_handler", 0, 0 }, in_fiber = { "leak_in_fiber", 0, 0 },
	grown = { "leak_by_realloc", 0, 0 };

/* Calls that were abandoned must not hide these, which come from all depths of the stack. */
SITE void leak_afterwards(size_t depth)
{
	size_t size = 1 + below(3000);
	void *block = nullptr;

	if (depth) {
		leak_afterwards(depth - 1);
		use(&block);
		return;
	}
	switch (below(5)) {
	case 0:
		block = malloc(size);
		break;
	case 1:
		block = calloc(size, 1);
		break;
	case 2:
		block = realloc(use(malloc(7)), size);
		break;
	case 3:
		require(!posix_memalign(&block, 64, size));
		break;
	default:
		block = new char[size];
	}
	book(afterwards, block, size);
}

/* What the new_handler does, when it has allocated something itself. */
void (*on_failure)();
int handler_runs;

SITE void leak_in_new_handler()
{
	handler_runs++;
	book(in_handler, malloc(77), 77);
	on_failure();
	use(nullptr);
}

SITE void fail_to_allocate()
{
	use(new char[too_much]);
}

void give_up()
{
	throw std::bad_alloc();
}

/* Returns whether the exception arrived. */
bool fail_with(void (*reaction)())
{
	on_failure = reaction;
	try {
		fail_to_allocate();
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

int act_throws()
{
	return static_cast<int>(fail_with(give_up)) +
	       static_cast<int>(use(new (std::nothrow) char[too_much]) == nullptr);
}

jmp_buf escape;

int act_jumps()
{
	on_failure = [] { longjmp(escape, 1); }; // NOLINT(cert-err52-cpp)
	if (!setjmp(escape))			 // NOLINT(cert-err52-cpp)
		fail_to_allocate();
	return 1;
}

void *on_thread(void *(*work)(void *), void *argument, void *stack = nullptr)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *result;

	pthread_attr_init(&attributes);
	require(!stack || !pthread_attr_setstack(&attributes, stack, stack_bytes));
	require(!pthread_create(&thread, &attributes, work, argument));
	require(!pthread_join(thread, &result));
	return result;
}

struct counted {
	int *destroyed; // NOLINT(misc-non-private-member-variables-in-classes)

	~counted()
	{
		++*destroyed;
	}
};

int act_is_cancelled()
{
	int destroyed = 0;

	on_failure = [] {
		pthread_cancel(pthread_self());
		pthread_testcancel();
	};

	void *result = on_thread(
		[](void *count) -> void * {
			const counted guard = { static_cast<int *>(count) };

			fail_to_allocate();
			return nullptr;
		},
		&destroyed);

	return result == PTHREAD_CANCELED ? destroyed : -1;
}

/* Both processes go on from inside operator new. */
int act_forks()
{
	static pid_t child;
	int status = 0;
	bool arrived = fail_with([] {
		child = fork();
		give_up();
	});

	if (!child) {
		for (int i = 0; i < 20; i++)
			leak_afterwards(i);
		_exit(arrived ? 42 : 1);
	}
	require(waitpid(child, &status, 0) == child);
	return status;
}

/* A page of the old block is protected, so realloc faults as it copies that. The handler runs on a
 * stack that lies above the thread's. */
char *protected_page;
constexpr size_t signal_block_bytes = 40;

SITE void leak_in_signal_handler(int)
{
	require(!mprotect(protected_page, page_bytes, PROT_READ | PROT_WRITE));
	protected_page = nullptr;
	book(in_signal, malloc(signal_block_bytes), signal_block_bytes);
}

SITE void *leak_by_realloc(void *signal_stack)
{
	const stack_t alternate = { signal_stack, 0, stack_bytes };
	const size_t size = 20 * page_bytes + below(100);
	char *block = static_cast<char *>(malloc(3 * page_bytes));
	void *neighbour = use(malloc(3 * page_bytes));

	/* So that the handler's block is in the thread's cache, and takes no lock. */
	free(use(malloc(signal_block_bytes)));
	protected_page = block + page_bytes + -(uintptr_t)block % page_bytes;
	require(!sigaltstack(&alternate, nullptr) &&
		!mprotect(protected_page, page_bytes, PROT_NONE));
	book(grown, realloc(use(block), size), size);
	if (use(protected_page))
		raise(SIGSEGV); /* the block has grown in place */
	free(neighbour);
	return nullptr;
}

int act_is_interrupted()
{
	alignas(page_bytes) static char stacks[2][stack_bytes];
	struct sigaction action = {};

	action.sa_handler = leak_in_signal_handler;
	action.sa_flags = SA_ONSTACK | SA_RESETHAND;
	sigaction(SIGSEGV, &action, nullptr);
	on_thread(leak_by_realloc, stacks[1], stacks[0]);
	return static_cast<int>(in_signal.count);
}

/* Each fiber asks for a block while the process may not grow. Its new_handler lifts that limit and
 * switches fibers, so all are in operator new at once. They go on in any order, on any thread. */
struct fiber {
	ucontext_t context;
	size_t size;
	bool is_done;
	char stack[stack_bytes];
} fibers[10], *running;
ucontext_t scheduler;

void limit_address_space(rlim_t bytes)
{
	const rlimit limit = { bytes, RLIM_INFINITY };

	require(!setrlimit(RLIMIT_AS, &limit));
}

SITE void leak_in_fiber()
{
	fiber *const self = running;

	limit_address_space(0);

	char *block = new char[self->size];

	limit_address_space(RLIM_INFINITY);
	require(running == self);
	book(in_fiber, block, self->size);
	self->is_done = true;
}

void *resume(void *which)
{
	running = static_cast<fiber *>(which);
	require(!swapcontext(&scheduler, &running->context));
	return nullptr;
}

int act_switches_fibers()
{
	std::set_new_handler([] {
		limit_address_space(RLIM_INFINITY);
		swapcontext(&running->context, &scheduler);
	});
	for (fiber &each : fibers) {
		getcontext(&each.context);
		each.context.uc_stack = { each.stack, 0, stack_bytes };
		each.context.uc_link = &scheduler;
		each.size = (5 << 20) + below(1 << 20);
		each.is_done = false;
		makecontext(&each.context, leak_in_fiber, 0);
		resume(&each);
	}

	const size_t count = sizeof(fibers) / sizeof(*fibers), first = below(count);

	for (size_t i = 0; i < count; i++) {
		fiber *next = &fibers[(first + 3 * i) % count];
		bool migrates = below(3) == 0;

		if (!next->is_done)
			migrates ? on_thread(resume, next) : resume(next);
	}
	std::set_new_handler(leak_in_new_handler);
	return static_cast<int>(in_fiber.count);
}

/* As a CPU profiler in the process would. A backtrace is whole if it gets to the act's caller. */
void *volatile wanted_frame;
volatile int samples, short_samples;

void sample(int)
{
	void *frames[64];
	int depth = backtrace(frames, 64);

	while (depth && frames[depth - 1] != wanted_frame)
		depth--;
	short_samples += !depth;
	samples++;
}

SITE void stay_busy()
{
	void *block = nullptr;

	require(!posix_memalign(&block, 64, 200));
	free(realloc(use(block), 900));
	free(use(calloc(3, 50)));
	free(use(malloc(30)));
	delete[] static_cast<char *>(use(new char[60]));
}

SITE int act_samples_itself()
{
	wanted_frame = __builtin_return_address(0);
	signal(SIGALRM, sample);
	for (int i = 0; i < 25; i++) {
		const itimerval soon = { {}, { 0, 50 + 7 * i } };
		const int before = samples;

		setitimer(ITIMER_REAL, &soon, nullptr);
		while (samples == before)
			stay_busy();
	}
	return short_samples;
}

void prepare(long seed)
{
	void *frame;

	generator.seed(seed);
	backtrace(&frame, 1); /* the first call loads the unwinder */
	std::set_new_handler(leak_in_new_handler);
}

SITE void perform(long)
{
	static const struct {
		const char *name;
		int (*play)();
	} acts[] = {
		{ "throws", act_throws },
		{ "jumps", act_jumps },
		{ "is cancelled", act_is_cancelled },
		{ "forks", act_forks },
		{ "is interrupted", act_is_interrupted },
		{ "switches fibers", act_switches_fibers },
		{ "samples itself", act_samples_itself },
	};
	const size_t kinds = sizeof(acts) / sizeof(*acts);
	const size_t count = strtoul(getenv("ACTS") ?: "40", nullptr, 10);

	for (size_t i = 0; i < count; i++) {
		const auto &act = acts[i < kinds ? i : below(kinds)];
		int result = act.play();

		tell("%s: %d, after %d runs of the new_handler\n", act.name, result, handler_runs);
		for (size_t leaks = below(12); leaks; leaks--)
			leak_afterwards(below(20));
	}
	for (const account *each : { &afterwards, &in_handler, &in_signal, &in_fiber, &grown })
		tell("leaked %s %zu %zu\n", each->function, each->bytes, each->count);
}

} // namespace

int main(int, char **argv)
{
	static const scene scenes[] = { { "play", perform, prepare }, {} };

	return play(scenes, argv);
}
