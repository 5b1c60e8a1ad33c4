/* How the code inside a gate finds its own state, and the other gates of its process.
 *
 * That code runs on the target's threads with no C library and no variables of its own. Other
 * threads and allocbpf change the state at any time, so it is accessed with LOAD and STORE.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include "user/gate/inside/layout.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* allocbpf fills it in as it builds the gate. */
extern const struct gate_facts gate_facts __attribute__((visibility("hidden")));

static inline struct gate_state *own_state(void)
{
	return (struct gate_state *)gate_facts.state;
}

/* The gate of this process whose code is at ADDRESS; or NULL. */
static inline const struct listed_gate *gate_at(uint64_t address)
{
	const struct persistent_state *persistent = &own_state()->persistent;

	for (uint64_t i = 0; i < LOAD(persistent->gate_count); i++) {
		const struct gate_facts *facts =
			(const struct gate_facts *)persistent->gates[i].facts;

		if (address >= facts->start && address < facts->end)
			return &persistent->gates[i];
	}
	return 0;
}
