/* Unloads the allocator in ./first.so, and has something else take its place. */
#include "target.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#define PAGE 4096

static void *library;
static char *base;

static char *base_of(void *handle)
{
	struct link_map *map;

	require(handle && !dlinfo(handle, RTLD_DI_LINKMAP, &map));
	return (char *)map->l_addr;
}

static void load(long unused)
{
	library = dlopen("./first.so", RTLD_NOW);
	base = base_of(library);
}

static void cover_headers(void)
{
	require(mmap(base, PAGE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == base);
}

/* The data is zeros, or else the very bytes that were there. */
static void data(long is_copy)
{
	static char expected[PAGE];

	if (is_copy)
		memcpy(expected, base, PAGE);
	dlclose(library);
	cover_headers();
	memcpy(base, expected, PAGE);
	say_and_wait("replaced\n");
	require(!memcmp(base, expected, PAGE));
}

/* One more library follows, so that their number changes. */
static void other_library(long unused)
{
	static char expected[PAGE];
	FILE *file = fopen("second.so", "r");

	require(file && fread(expected, PAGE, 1, file));
	dlclose(library);
	require(base_of(dlopen("./second.so", RTLD_NOW)) == base);
	require(dlopen("./third.so", RTLD_NOW) != NULL);
	say_and_wait("replaced\n");
	require(!memcmp(base, expected,
			sizeof(Elf64_Ehdr) + ((Elf64_Ehdr *)base)->e_phnum * sizeof(Elf64_Phdr)));
}

SITE static void fill(void *(*allocate)(size_t))
{
	for (int i = 0; i < 30; i++)
		use(allocate(700));
}

static void reload(long moves)
{
	dlclose(library);
	if (moves)
		cover_headers();
	library = dlopen("./first.so", RTLD_NOW);
	require((base_of(library) != base) == moves);

	void *(*allocate)(size_t) = dlsym(library, "malloc");

	say_and_wait("replaced\n");
	fill(allocate);
}

/* Whether the allocator's headers, as they are in memory, have a segment that lies outside it. */
static int leads_to_gate(void)
{
	const Elf64_Ehdr *file = (Elf64_Ehdr *)base;
	const Elf64_Phdr *headers = (Elf64_Phdr *)(base + file->e_phoff);
	Dl_info found;

	for (int i = 0; i < file->e_phnum; i++)
		if (headers[i].p_type == PT_LOAD && !dladdr(base + headers[i].p_vaddr, &found))
			return 1;
	return 0;
}

/* Each time it waits for the gate. The jump in malloc is somewhere near its start. */
static void reload_often(long times)
{
	char gated[32];

	memcpy(gated, dlsym(library, "malloc"), sizeof(gated));
	for (long i = 0; i < times; i++) {
		dlclose(library);
		load(0);
		while (!leads_to_gate() ||
		       memcmp(gated, dlsym(library, "malloc"), sizeof(gated)) != 0)
			usleep(1000);
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "data", data, load },
		{ "other-library", other_library, load },
		{ "reload", reload, load },
		{ "reload-often", reload_often, load },
		{ 0 },
	};

	return play(scenes, argv);
}
