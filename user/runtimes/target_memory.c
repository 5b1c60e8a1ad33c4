#include "user/runtimes/target_memory.h"

#include "user/base/hash.h"
#include "user/base/memory.h"

#include <string.h>

#define BLOCK_BYTES 1024
#define BLOCKS 32

struct target_memory {
	struct memory *source;
	uint64_t refreshes;
	struct {
		uint64_t start, refreshes;
		size_t length;
		uint8_t bytes[BLOCK_BYTES];
	} blocks[BLOCKS];
};

struct target_memory *target_memory_create(struct memory *source)
{
	struct target_memory *memory = NEW(struct target_memory);

	memory->source = source;
	memory->refreshes = 1;
	return memory;
}

void target_memory_destroy(struct target_memory *memory)
{
	if (memory)
		memory_close(memory->source);
	free(memory);
}

void target_memory_refresh(struct target_memory *memory)
{
	memory->refreshes++;
}

size_t target_read_some(struct target_memory *memory, uint64_t address, void *into, size_t room)
{
	uint64_t offset = address % BLOCK_BYTES, start = address - offset;
	__auto_type block = &memory->blocks[hash_word(start) % BLOCKS];

	if (room > BLOCK_BYTES - offset)
		return memory_read_some(memory->source, address, into, room);
	if (block->start != start || block->refreshes != memory->refreshes) {
		block->start = start;
		block->refreshes = memory->refreshes;
		block->length = memory_read_some(memory->source, start, block->bytes, BLOCK_BYTES);
	}

	size_t length = MIN(room, block->length - MIN(offset, block->length));

	memcpy(into, block->bytes + offset, length);
	return length;
}

bool target_read_text(struct target_memory *memory, uint64_t address, char *text, size_t room)
{
	size_t length = target_read_some(memory, address, text, room - 1);

	text[length] = '\0';
	return length;
}
