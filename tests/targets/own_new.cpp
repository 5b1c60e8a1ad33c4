/* An operator new of the program's own, which puts a header before each block of malloc's. */
#include "target.h"

enum { HEADER = 16, SIZE = 1000 };

SITE void *operator new(size_t size)
{
	char *block = static_cast<char *>(malloc(size + HEADER));

	require(block != nullptr);
	return block + HEADER;
}

SITE void operator delete(void *block) noexcept
{
	if (block)
		free(static_cast<char *>(block) - HEADER);
}

SITE void operator delete(void *block, size_t size) noexcept
{
	if (block)
		free(static_cast<char *>(block) - HEADER);
}

SITE static void leaky()
{
	use(operator new(SIZE));
}

SITE static void balanced()
{
	operator delete(use(operator new(SIZE)));
}

static void leak(long rounds)
{
	while (rounds--)
		leaky(), balanced();
}

int main(int argc, char **argv)
{
	static const scene scenes[] = { { "leak", leak, nullptr }, {} };

	return play(scenes, argv);
}
