/* Functions whose names are full of the signs of regular expressions. Each keeps a block whose size
 * tells it from the others. */
#include "target.h"

struct Table {
	SITE void operator()(int)
	{
		use(malloc(101));
	}
	SITE void operator[](int)
	{
		use(malloc(102));
	}
	SITE void operator*(int)
	{
		use(malloc(103));
	}
	SITE static void *operator new[](size_t)
	{
		return use(malloc(104));
	}
	static void operator delete[](void *block)
	{
		free(block);
	}
};

SITE void step12(void (*)(int), char **)
{
	use(malloc(105));
}

extern "C" SITE void aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa_()
{
	use(malloc(106));
}

int main()
{
	Table table;

	table(0);
	table[0];
	table * 0;
	use(new Table[1]);
	step12(nullptr, nullptr);
	aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa_();
}
