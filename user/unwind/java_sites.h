/* From a Java frame as a walk finds it to the methods and lines that it stands for.
 *
 * This reads the JVM, so it happens when a stack is first seen. If the code has gone by then, the
 * frame has no name, and never that of what took its place. */
#pragma once

#include "user/base/budget.h"
#include "user/hotspot/methods.h"

struct java_site {
	uint64_t key;
	bool is_gap;  /* a virtual thread's frames are missing here */
	bool is_last; /* what the walk found beyond it is not its caller */
	size_t count; /* 0 for a stub */
	uint64_t frames[];
};

struct java_sites;

struct java_sites *java_sites_create(struct budget budget);
void java_sites_destroy(struct java_sites *sites);

/* To be called before each trace is built. */
void java_sites_make_room(struct java_sites *sites);

/* Valid until the next call. GENERATION tells JVMs apart. */
const struct java_site *java_sites_find(struct java_sites *sites, const struct jvm *jvm,
					uint64_t generation, const __u64 frame[2]);
