#include "user/gate/session.h"

#include "user/base/clock.h"
#include "user/base/hash.h"
#include "user/gate/inside/layout.h"

#include <string.h>

#define FIELD(name) offsetof(struct gate_state, name)

/* Pages that are empty are only read, so that they come to take no memory. */
static void wipe(struct memory *memory, uint64_t start, uint64_t end)
{
	enum { CHUNK_BYTES = 4 * KIB }; /* no page is smaller */
	static const uint8_t zeros[CHUNK_BYTES];
	uint8_t chunk[CHUNK_BYTES];

	for (size_t size; start < end; start += size) {
		size = MIN(CHUNK_BYTES - start % CHUNK_BYTES, end - start);
		if (memory_read(memory, start, chunk, size) && memcmp(chunk, zeros, size) != 0)
			memory_write(memory, start, zeros, size);
	}
}

uint64_t session_begin(struct memory *memory, uint64_t state, uint64_t mean)
{
	uint64_t session = hash_add(hash_word(now()), getpid()) | 1;

	session_end(memory, state);

	uint64_t levels = memory_read_word(memory, state + FIELD(levels));

	for (unsigned level = 0; level < LEVEL_COUNT && levels >> level; level++)
		wipe(memory, state + FIELD(buckets) + BUCKETS_BELOW(level) * sizeof(struct bucket),
		     state + FIELD(buckets) + BUCKETS_BELOW(level + 1) * sizeof(struct bucket));
	if (levels)
		wipe(memory, state + FIELD(filter), state + FIELD(filter) + FILTER_BYTES);
	if (!memory_write_word(memory, state + FIELD(levels), 0) ||
	    !memory_write_word(memory, state + FIELD(mean), mean) ||
	    !memory_write_word(memory, state + FIELD(session), session))
		return 0;
	/* Last, or a thread could start an idle countdown after this. */
	wipe(memory, state + FIELD(slots), state + FIELD(slots) + SLOT_COUNT * sizeof(struct slot));
	return session;
}

void session_end(struct memory *memory, uint64_t state)
{
	memory_write_word(memory, state + FIELD(session), 0);
}

uint64_t session_current(struct memory *memory, uint64_t state)
{
	return memory_read_word(memory, state + FIELD(session));
}
