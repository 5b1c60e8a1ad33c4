/* The memory of a process that has a language runtime, behind a small cache. It is only read.
 *
 * A read costs a system call, and a runtime's objects have many small fields, so a small read
 * fetches the whole block around it. Blocks are kept until the next refresh. */
#pragma once

#include "user/remote/memory.h"

struct target_memory;

/* Takes over SOURCE. */
struct target_memory *target_memory_create(struct memory *source);
void target_memory_destroy(struct target_memory *memory);

/* Empties the cache, so that what is read from here on is no older than this call. */
void target_memory_refresh(struct target_memory *memory);

/* Returns how many bytes could be read, up to ROOM. */
size_t target_read_some(struct target_memory *memory, uint64_t address, void *into, size_t room);

static inline bool target_read(struct target_memory *memory, uint64_t address, void *into,
			       size_t size)
{
	return target_read_some(memory, address, into, size) == size;
}

/* Reads a string into TEXT, cut to fit ROOM bytes and always ended by a NUL. Returns false if none
 * of it could be read. */
bool target_read_text(struct target_memory *memory, uint64_t address, char *text, size_t room);

/* An unsigned number of SIZE bytes, at most 8. 0 if it cannot be read. */
static inline uint64_t target_read_number(struct target_memory *memory, uint64_t at, size_t size)
{
	uint64_t number = 0;

	return target_read(memory, at, &number, size) ? number : 0;
}
