#include "user/allocators/glibc/arenas.h"

#include "user/remote/memory.h"

#define ARENA_BYTES (64 * MIB)

/* What glibc puts at the start of each of a thread's arenas. */
struct arena_head {
	uint64_t state;	   /* just after the head of the thread's first */
	uint64_t previous; /* or 0 */
	uint64_t used_bytes, open_bytes;
};

#define MAX_ARENA_HEAD_BYTES 64

/* Buffer pools and the heaps of runtimes have the same alignment and shape, so only the head tells.
 */
uint64_t glibc_arena_end(const struct process *process, const struct mapping *mapping)
{
	SCOPED_MEMORY struct memory *memory =
		mapping->start % ARENA_BYTES ? NULL : memory_open(process);
	struct arena_head head;
	bool is_arena = memory && memory_read(memory, mapping->start, &head, sizeof(head)) &&
			head.state % ARENA_BYTES <= MAX_ARENA_HEAD_BYTES &&
			head.previous % ARENA_BYTES == 0 && head.used_bytes &&
			head.used_bytes <= head.open_bytes && head.open_bytes <= ARENA_BYTES &&
			head.open_bytes % page_bytes() == 0;

	return is_arena ? roundup(mapping->end, ARENA_BYTES) : 0;
}
