/* Inlined calls in two units: this file is compiled once as it is, and once with -DSECOND. */
#include "target.h"

#define INLINE __attribute__((always_inline)) static inline

void second(long count);

/* The unlikely branch gives the inlined calls several ranges of addresses. */
INLINE void inner(long count)
{
	for (long i = 0; i < count; i++)
		if (__builtin_expect(!use(malloc(100)), 0)) /* in inner */
			say("no memory\n");
}

INLINE void outer(long count)
{
	inner(count); /* in outer */
	use(NULL);
}

#ifdef SECOND
SITE void second(long count)
{
	outer(count); /* in second */
}
#else
int main(int argc, char **argv)
{
	say_and_wait("ready\n");
	outer(argc); /* in main */
	second(argc);
	say_and_wait("done\n");
	return 0;
}
#endif
