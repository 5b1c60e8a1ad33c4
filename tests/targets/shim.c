/* A malloc whose work is done where its own file does not show. With ELSEWHERE this is the library
 * that does it, and else the program. */
#include "target.h"

void *pool_take(size_t size);

#ifdef ELSEWHERE
static _Alignas(16) char pool[1 << 20];
static size_t used;

void *pool_take(size_t size)
{
	size_t start = used;

	used += size / 16 * 16 + 16;
	return pool + start;
}
#else
void *library_malloc(size_t size) __asm__("__libc_malloc");

static void *(*volatile next_malloc)(size_t size) = library_malloc;

#if defined(BY_NAME)
SITE void *malloc(size_t size)
{
	return pool_take(size);
}
#elif defined(OPAQUE)
/* It returns by a jump that no reading of the code can follow. */
__asm__(".globl malloc; .type malloc, @function; malloc: call pool_take@PLT\n"
	"mov %cs, %ecx; pop %rdx; push %rcx; push %rdx; lretq; .size malloc, . - malloc");
#else
SITE void *malloc(size_t size)
{
#ifdef COUNTING
	static volatile long calls;

	calls++;
#endif
	return next_malloc(size);
}
#endif

SITE void free(void *block)
{
	use(block);
}

static void use_pool(long unused)
{
	next_malloc = pool_take;
}

SITE static void leaks(long count)
{
	while (count--)
		use(malloc(300));
}

SITE static void changes_late(long count)
{
	use_pool(0);
	leaks(count);
}

SITE static void deep_down(void)
{
	char frame[8192];

	use(frame);
	leaks(1);
	use(NULL);
}

/* One call goes astray, and the next, from higher up the stack, does not. */
SITE static void changes_briefly(long unused)
{
	use_pool(0);
	deep_down();
	next_malloc = library_malloc;
	use(library_malloc(1));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "library", leaks, NULL },	{ "pool", leaks, use_pool },
		{ "late", changes_late, NULL }, { "brief", changes_briefly, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
#endif
