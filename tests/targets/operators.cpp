/* The C++ operators. A bad_alloc must reach its handler. */
#include "target.h"

#include <cstdint>
#include <new>

namespace store
{

struct Item {
	char bytes[120];
};

struct alignas(256) Page {
	char bytes[512];
};

template <typename T> [[gnu::always_inline]] inline void inlined_maker()
{
	use(new T);
}

SITE void plain()
{
	for (int i = 0; i < 50; i++)
		inlined_maker<Item>();
}

SITE void array()
{
	use(new char[3 << 20]);
}

SITE void nothrow()
{
	use(new (std::nothrow) Item);
}

SITE void aligned()
{
	use(new Page);
}

SITE void balanced()
{
	for (int i = 1; i <= 500; i++) {
		delete static_cast<Item *>(use(new Item));
		delete static_cast<Page *>(use(new Page));
		delete[] static_cast<Page *>(use(new (std::nothrow) Page[2]));
		delete[] static_cast<char *>(use(new char[i * 100UL]));
	}
}

SITE static void give_up()
{
	use(malloc(77));
	throw std::bad_alloc();
}

SITE bool throws(size_t size, bool align)
{
	try {
		use(align ? operator new(size, std::align_val_t(64)) : operator new(size));
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

static void all(long unused)
{
	std::set_new_handler(getenv("HANDLER") ? give_up : nullptr);
	for (int i = 0; i < 20 && !getenv("NO_THROWS"); i++)
		require(throws(PTRDIFF_MAX / 2, i % 2));
	plain();
	array();
	nothrow();
	aligned();
	balanced();
	use(nullptr);
}

} // namespace store

int main(int argc, char **argv)
{
	static const scene scenes[] = { { "all", store::all, nullptr }, {} };

	return play(scenes, argv);
}
