/* An allocator of the program's own, on top of another. WRAPPER names the way in which it gets its
 * blocks. With OPERATORS it is operator new, and else malloc. */
#include "target.h"

#include <new>
#include <pthread.h>
#include <ucontext.h>

#ifndef WRAPPER
#define WRAPPER header
#endif

#ifdef OPERATORS
#define INNER_MALLOC malloc
#define INNER_FREE free
#else
extern "C" void *INNER_MALLOC(size_t) __asm__("__libc_malloc");
extern "C" void INNER_FREE(void *) __asm__("__libc_free");
#endif

constexpr size_t block_bytes = 1000, header_bytes = 16;

/* What the allocator does before it allocates, as at a lock. */
void (*volatile interlude)();

inline void *past_header(void *block)
{
	return static_cast<char *>(block) + header_bytes;
}

SITE static void *through_a_helper(size_t size)
{
	char frame[100000];

	use(frame);
	return past_header(INNER_MALLOC(size + header_bytes));
}

void *(*volatile dispatch)(size_t) = through_a_helper;

enum class way { tail_call, header, helper, dispatched, shared_tail, batches };

/* Blocks are got eight at a time, and handed out later. */
void *spares[8];
size_t spare_count;

SITE void refill()
{
	while (spare_count < sizeof(spares) / sizeof(*spares))
		spares[spare_count++] = INNER_MALLOC(block_bytes + header_bytes);
}

inline __attribute__((always_inline)) void *take(size_t size)
{
	char frame[2048];

	if (interlude)
		interlude();
	switch (way::WRAPPER) {
	case way::tail_call:
		return INNER_MALLOC(size + 8);
	case way::helper:
		return use(through_a_helper(size));
	case way::dispatched:
		return use(dispatch(size));
	case way::shared_tail:
		return through_a_helper(size);
	case way::batches:
		if (size != block_bytes)
			break;
		if (!spare_count)
			refill();
		return past_header(spares[--spare_count]);
	default:
		use(frame);
	}
	return past_header(INNER_MALLOC(size + header_bytes));
}

inline void give_back(void *block)
{
	if (block)
		INNER_FREE(static_cast<char *>(block) -
			   (way::WRAPPER == way::tail_call ? 0 : header_bytes));
}

#ifdef OPERATORS
SITE void *operator new(size_t size)
{
	return take(size);
}

SITE void operator delete(void *block) noexcept
{
	give_back(block);
}

void *(*const volatile allocate)(size_t) = operator new;
void (*const volatile release)(void *) = operator delete;
#else
/* Under other names, as the C library declares that these do not throw. */
void *own_malloc(size_t size) __asm__("malloc");
void own_free(void *block) __asm__("free");
void *own_calloc(size_t count, size_t size) __asm__("calloc");

SITE void *own_malloc(size_t size)
{
	return take(size);
}

SITE void own_free(void *block)
{
	give_back(block);
}

SITE void *own_calloc(size_t count, size_t size)
{
	return memset(use(own_malloc(count * size)), 0, count * size);
}

#define allocate own_malloc
#define release own_free
#endif

SITE void leaks()
{
	use(allocate(block_bytes));
}

SITE void balanced()
{
	release(use(allocate(block_bytes)));
}

/* The code that the entry ends in is also called in its own right. */
SITE static void goes_round_the_entry()
{
	use(through_a_helper(block_bytes));
}

SITE void work(long rounds)
{
	while (rounds--) {
		leaks();
		balanced();
	}
	goes_round_the_entry();
	use(nullptr);
}

struct fiber {
	ucontext_t context;
	char stack[8192];
} * fibers, *running;
ucontext_t scheduler;

SITE void in_fiber()
{
	const fiber *self = running;

	use(allocate(1 + (self - fibers) % 100));
	require(running == self);
}

/* All the fibers are suspended in the allocator at once. */
SITE void switches(long count)
{
	fibers = static_cast<fiber *>(use(INNER_MALLOC(count * sizeof(fiber))));
	interlude = [] { swapcontext(&running->context, &scheduler); };
	for (running = fibers; running < fibers + count; running++) {
		getcontext(&running->context);
		running->context.uc_stack = { running->stack, 0, sizeof(running->stack) };
		running->context.uc_link = &scheduler;
		makecontext(&running->context, in_fiber, 0);
		swapcontext(&scheduler, &running->context);
	}
	for (running = fibers; running < fibers + count; running++)
		swapcontext(&scheduler, &running->context);
	interlude = nullptr;
}

struct guard {
	bool *has_run; // NOLINT(misc-non-private-member-variables-in-classes)

	~guard()
	{
		*has_run = true;
	}
};

void *is_cancelled(void *has_run)
{
	const guard destructor = { static_cast<bool *>(has_run) };

	interlude = [] {
		interlude = nullptr;
		pthread_cancel(pthread_self());
		pthread_testcancel();
	};
	return use(allocate(block_bytes));
}

/* An exception leaves the allocator, and then a cancellation does. */
SITE void unwinds(long rounds)
{
	bool has_run = false;
	pthread_t thread;

	interlude = [] {
		interlude = nullptr;
		throw std::bad_alloc();
	};
	try {
		leaks();
		abort();
	} catch (const std::bad_alloc &) {
		require(!pthread_create(&thread, nullptr, is_cancelled, &has_run));
	}
	require(!pthread_join(thread, nullptr) && has_run);
	work(rounds);
	use(nullptr);
}

int main(int, char **argv)
{
	static const scene scenes[] = {
		{ "work", work, nullptr },
		{ "switches", switches, nullptr },
		{ "unwinds", unwinds, nullptr },
		{},
	};

	return play(scenes, argv);
}
