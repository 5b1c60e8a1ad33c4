/* The gate's stand-in for glibc's _dl_find_object, which unwinders ask where the call frame
 * information for an address is. It answers for all gates of the process, and their trampolines. */
#include "user/gate/inside/own.h"

#include <stdbool.h>

/* How struct dl_find_object begins. */
struct found_object {
	uint64_t flags, start, end, link_map, table;
};

typedef int finder(uint64_t address, struct found_object *found);

finder gate_find_object;

static bool has_trampoline(const struct gate_facts *facts, uint64_t address)
{
	const uint64_t *trampolines = (const uint64_t *)facts->trampolines;

	/* They are in order. */
	for (uint64_t i = 0; i < facts->trampoline_count && trampolines[i] <= address; i++)
		if (trampolines[i] == address)
			return true;
	return false;
}

/* The later of two gates for one allocator is the one in use. */
static const struct gate_facts *gate_for(const struct persistent_state *persistent,
					 uint64_t address)
{
	for (uint64_t i = LOAD(persistent->gate_count); i--;) {
		const struct gate_facts *facts =
			(const struct gate_facts *)persistent->gates[i].facts;

		if (facts->table && ((address >= facts->start && address < facts->end) ||
				     has_trampoline(facts, address)))
			return facts;
	}
	return 0;
}

/* A gate passes for a part of its allocator. */
int gate_find_object(uint64_t address, struct found_object *found)
{
	const struct persistent_state *persistent = &own_state()->persistent;
	finder *original = (finder *)persistent->find_object;
	const struct gate_facts *facts = gate_for(persistent, address);

	if (!facts)
		return original(address, found);
	/* The allocator may have been unloaded. glibc has our table if it read the headers late. */
	if (original(facts->allocator, found) ||
	    (found->table != facts->original_table && found->table != facts->table))
		return original(address, found);
	found->table = facts->table;
	if (address >= facts->start && address < facts->end) {
		found->start = facts->start;
		found->end = facts->end;
	}
	return 0;
}
