/* A process for collectors to scrape. Built with PLUGIN, it is a library whose one function has
 * that name. The program loads the two that its arguments name, obeys each letter that it reads,
 * and says "done" after each line.
 *
 *   0, 1  have that plugin allocate    f  free the oldest block    m  make a mapping */
#include "target.h"

#ifdef PLUGIN
static void *PLUGIN(void)
{
	return use(malloc(1000));
}

void *(*const entry)(void) = PLUGIN;
#else
#include <dlfcn.h>
#include <sys/mman.h>

SITE static void map_and_touch(void)
{
	char *region =
		mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(region, 4 << 20, MADV_NOHUGEPAGE);
	use(memset(region, 1, 1 << 20));
}

int main(int argc, char **argv)
{
	void *(**entries[2])(void), *blocks[100];
	size_t made = 0, freed = 0;
	char letter;

	for (int i = 0; i < 2; i++)
		entries[i] = dlsym(dlopen(argv[i + 1], RTLD_NOW), "entry");
	say("ready\n");
	while (read(STDIN_FILENO, &letter, 1) == 1) {
		if (letter == '0' || letter == '1')
			blocks[made++] = (*entries[letter - '0'])();
		if (letter == 'f' && freed < made)
			free(blocks[freed++]);
		if (letter == 'm')
			map_and_touch();
		if (letter == '\n')
			say("done\n");
	}
}
#endif
