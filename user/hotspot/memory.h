/* A JVM's memory, opened for reading only.
 *
 * A read costs a system call, and an object has many fields, so small reads fetch a block. Blocks
 * are kept until the next refresh. */
#pragma once

#include "user/remote/memory.h"

struct jvm_memory;

/* Takes over SOURCE. */
struct jvm_memory *jvm_memory_create(struct memory *source);
void jvm_memory_destroy(struct jvm_memory *memory);

/* What is read from here on is no older than now. */
void jvm_memory_refresh(struct jvm_memory *memory);

/* Returns how many bytes could be read, up to ROOM. */
size_t jvm_memory_some(struct jvm_memory *memory, uint64_t address, void *into, size_t room);

static inline bool jvm_memory_read(struct jvm_memory *memory, uint64_t address, void *into,
				   size_t size)
{
	return jvm_memory_some(memory, address, into, size) == size;
}

/* Cut to ROOM, and always ended. False if none of it could be read. */
bool jvm_memory_text(struct jvm_memory *memory, uint64_t address, char *text, size_t room);
