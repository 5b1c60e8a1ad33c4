/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Java frames, read from the live JVM. */
#pragma once

#include "bpf/window.h"

/* What was read of code that is on a stack holds for this long. To put other code in its place, the
 * JVM must first collect or sweep, and then load or compile: milliseconds at the very least. */
#define LEASE_NANOSECONDS 200000

static __always_inline bool jvm_read(struct walk_memory *memory, __u64 address, void *into,
				     __u32 size)
{
	return !bpf_probe_read_user(into, size, (void *)address);
}

#include "bpf/walk/hotspot.h"

static __always_inline bool java_facts_of(struct walk_memory *memory, const struct hotspot *jvm,
					  __u64 address, bool is_method, struct java_facts *facts)
{
	struct walker *walker = memory->walker;
	__u64 key = rule_key(walker->record.generation, address);
	struct java_lease *lease = &walker->leases[cache_bucket_index(key, JAVA_LEASES - 1)];

	if (!walker->now)
		walker->now = bpf_ktime_get_ns();
	if (lease->key != key || walker->now - lease->taken > LEASE_NANOSECONDS) {
		lease->key = 0;
		if (!(is_method ? read_method_facts : read_code_facts)(memory, jvm, address,
								       &lease->facts))
			return false;
		lease->key = key;
		lease->taken = walker->now;
		barrier(); /* read back from the map, the facts are of no further interest to the
			      verifier */
	}
	*facts = lease->facts;
	return true;
}
