/* Built with different names and frame sizes, so that one address needs different rules. */
#include "target.h"

#ifndef NAME
#define NAME in_plugin
#define FRAME 64
#endif

SITE static void NAME(size_t size)
{
	char frame[FRAME];

	use(frame);
	use(malloc(size));
}

void plugin(size_t size)
{
	NAME(size);
	use(NULL);
}
