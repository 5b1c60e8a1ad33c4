/* A module is a file that holds code of a target: its program, or a shared library.
 *
 * It is opened when it is first seen, and shared by all processes that map it. So its frames can
 * still be named after the target has ended or the file has been deleted. One thread adds
 * modules. Any thread may use those that it has been told of. */
#pragma once

#include "user/binary/code.h"
#include "user/profile/names.h"
#include "user/profile/runtime_table.h"

#include <pthread.h>
#include <sys/stat.h>

/* This many of the highest module indexes are given to no module: see symbols/folded_frames.h. */
#define SPARE_MODULE_INDEXES 1024

#define MAX_CODE_SEGMENTS 4
#define MAX_ROOT_FUNCTIONS 8

/* The functions of a C library that map threads' stacks or load libraries. They are known by name
 * because their mappings would not otherwise show what they are for: musl asks for a stack as for
 * any memory, and in musl and in a static program the dynamic linker is not a file of its own. */
enum mapper { MAPPER_THREADS, MAPPER_DLOPEN, MAPPER_OBJECT, MAPPER_START_UP, MAPPER_COUNT };

/* The symbols of a file that tell something about the stacks that pass through it. */
struct known_symbols {
	/* The functions with which a thread's stack begins. A stack walk that gets to one of them
	 * is whole. */
	struct span roots[MAX_ROOT_FUNCTIONS];
	size_t root_count;
	struct span main,
		start_thread; /* these are roots too, but other files may have such names */
	bool is_program;      /* the file defines _start */
	struct span mappers[MAPPER_COUNT];
	bool is_dynamic_linker;
	bool has_runtime[RUNTIME_COUNT];
	/* The interpreter loop of a runtime in this file, if there is one. */
	struct span interpreter;
	bool uses_ptrace; /* it uses ptrace on its own process, as LeakSanitizer does */
};

/* Whether ADDRESS is in a function that starts a thread. */
bool known_symbols_hold_root(const struct known_symbols *known, uint64_t address);

struct module {
	struct module_name name;
	char *raw_path;
	uint32_t index;
	uint64_t identity; /* the same for the same file in any run */
	int fd;		   /* -1 if the file could not be opened */
	int root_fd;	   /* of the process that it was first seen in; -1 if that is ours */
	struct stat status;
	struct {
		uint64_t file_offset, size, address;
	} segments[MAX_CODE_SEGMENTS];
	const struct allocator_choice *choice;
	pthread_mutex_t lock;
	struct known_symbols *_Atomic known;
	/* Set on first use by module_allocator(), in allocators/detect.h. */
	struct allocator_probes *_Atomic allocator;
	void (*deinit_allocator)(struct allocator_probes *probes);
};

struct modules;

/* CHOICE must outlive the modules. */
struct modules *modules_create(size_t limit, const struct allocator_choice *choice);
void modules_destroy(struct modules *modules);

/* The module for a file, which is added if it is new. Takes over both descriptors, either of which
 * may be -1. NULL if there is no room, or if it is not a file of code: runtimes keep generated code
 * in files that are only memory, which must not be held on to. */
struct module *modules_add(struct modules *modules, int fd, int root_fd, const char *path);

/* The stand-in for the generated code of one process. PATH is where its perf map would be, which
 * must belong to OWNER or to root. */
struct module *modules_add_generated(struct modules *modules, int root_fd, const char *path,
				     uid_t owner);

/* Destroys each module whose flag in NEEDED, an array by module index, is false. Its index may then
 * be given to another module. */
void modules_keep(struct modules *modules, const bool *needed);

/* Whether a module has had to be left out. */
bool modules_overflowed(const struct modules *modules);

struct module *modules_at(const struct modules *modules, uint32_t index);

/* The ELF address of a place in the file. */
uint64_t module_address(const struct module *module, uint64_t file_offset);

/* Reads the symbol tables on the first call. */
const struct known_symbols *module_known_symbols(struct module *module);

/* Whether the file has been written to since it was opened, so that it would give wrong names. */
bool module_has_changed(const struct module *module);
