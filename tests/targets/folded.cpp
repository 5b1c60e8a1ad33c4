/* Functions that compile to the same instructions, for a linker to fold. Each block's size says
 * which of them made it. */
#include "target.h"

void *volatile kept;

#define INLINE __attribute__((always_inline)) static inline

INLINE void *grow_apple(size_t size)
{
	return kept = malloc(size); /* in grow_apple */
}

INLINE void *grow_pear(size_t size)
{
	return kept = malloc(size); /* in grow_pear */
}

extern "C" SITE void *apple(size_t size)
{
	return grow_apple(size); /* in apple */
}

extern "C" SITE void *pear(size_t size)
{
	return grow_pear(size); /* in pear */
}

SITE static void *plum(size_t size)
{
	return kept = malloc(size); /* in plum */
}

template <typename T> SITE T *make(size_t size)
{
	return (T *)(kept = calloc(size, 1)); /* in make */
}

int main()
{
	void *(*volatile unnamed_fruit)(size_t) = pear;
	long *(*volatile unnamed_instance)(size_t) = make<long>;

	say_and_wait("ready\n");
	apple(101);
	pear(102);
	plum(103);
	unnamed_fruit(104);
	make<int>(105);
	make<long>(106);
	unnamed_instance(107);
	say_and_wait("done\n");
	return 0;
}
