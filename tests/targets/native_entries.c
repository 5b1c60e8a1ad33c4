/* The entries that jemalloc and mimalloc have beyond malloc's, both in one process. */
#include "target.h"

#ifndef JE
#define JE(name) name
#endif

void *JE(mallocx)(size_t size, int flags);
void *JE(rallocx)(void *block, size_t size, int flags);
size_t JE(xallocx)(void *block, size_t size, size_t extra, int flags);
void JE(sdallocx)(void *block, size_t size, int flags);
void *mi_zalloc_aligned(size_t size, size_t alignment);
char *mi_strdup(const char *text);
void mi_free(void *block);

SITE static void with_jemalloc(void)
{
	use(JE(rallocx)(JE(mallocx)(100, 0), 5000, 0));
	require(JE(xallocx)(JE(mallocx)(97, 0), 110, 0, 0) >= 110);
	JE(sdallocx)(JE(mallocx)(800, 0), 800, 0);
	use(NULL);
}

SITE static void with_mimalloc(void)
{
	static char long_text[3000];

	use(mi_zalloc_aligned(600, 64));
	use(mi_strdup(memset(long_text, 'x', sizeof(long_text) - 1)));
	mi_free(mi_strdup("short"));
	use(NULL);
}

SITE static void with_malloc(long unused)
{
	with_jemalloc();
	with_mimalloc();
	use(malloc(77));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "all", with_malloc, NULL }, { NULL, NULL, NULL } };

	return play(scenes, argv);
}
