#include "user/binary/debuginfod.h"

#include "user/base/memory.h"

#include <dlfcn.h>

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
	void *client;
	int (*find)(void *client, const char *build_id, int binary_length, char **path);
	void (*end)(void *client);
};

struct error *debuginfod_open(struct debuginfod **out)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers)
		return error_usage("Set it past sudo: sudo DEBUGINFOD_URLS=URL allocbpf ...",
				   "--debuginfod needs DEBUGINFOD_URLS");

	void *library = dlopen(LIBRARY, RTLD_NOW);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	void *client = begin ? begin() : NULL;

	if (!client)
		return error_new("Install it: on Debian, the package libdebuginfod1.",
				 "--debuginfod needs " LIBRARY);
	*out = NEW(struct debuginfod);
	**out = (struct debuginfod){
		client,
		dlsym(library, "debuginfod_find_debuginfo"),
		dlsym(library, "debuginfod_end"),
	};
	return NULL;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
	if (debuginfod)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id)
{
	return MAX(debuginfod->find(debuginfod->client, build_id, 0, NULL), -1);
}
