/* The HotSpot JVM as a runtime: naming the frames that its step finds.
 *
 * The JVM runs on while it is read. So after a frame has been named, the value that the walk put in
 * its second word is read again, and the name is kept only if that is unchanged. */
#include "user/runtimes/hotspot/methods.h"

#include "bpf/runtimes/hotspot/facts.h"

#include <string.h>

static bool is_still_there(const struct jvm *jvm, bool is_method, uint64_t address, uint64_t id)
{
	unsigned ignored_bits = is_method ? UNLOADINGS_BITS : 0; /* other classes may have gone */
	struct java_facts facts;

	target_memory_refresh(jvm->memory);
	return read_java_facts(jvm->memory, &jvm->walk, address, is_method, &facts) &&
	       facts.id >> ignored_bits == id >> ignored_bits;
}

static bool name_interpreted(struct runtime_frames *frames, const struct jvm *jvm, uint64_t method,
			     uint64_t detail, struct runtime_site *site)
{
	site->frames[site->count++] =
		method_frame(jvm, (struct activation){ method, detail & NO_BYTECODE }, frames);
	return site->frames[0] && is_still_there(jvm, true, method, detail >> BYTECODE_BITS);
}

static bool name_compiled(struct runtime_frames *frames, const struct jvm *jvm, uint64_t address,
			  uint64_t id, struct runtime_site *site)
{
	uint64_t blob = find_blob(jvm->memory, &jvm->walk, address);
	struct activation activations[MAX_SITE_FRAMES];
	char name[64];

	/* Stubs are left out, so that a stack is the same however its code was run. */
	if (!id) {
		target_read_text(jvm->memory, jvm_value(jvm, blob, jvm->blob_name), name,
				 sizeof(name));
		site->is_gap = strcasestr(name, "continuation") ||
			       !strcmp(name, "StubRoutines (3)"); /* as 19 and 20 call it */
		return true;
	}
	site->count = blob ? methods_at(jvm, blob, address, activations) : 0;
	site->is_last =
		site->count && activations->bytecode == NO_BYTECODE && is_below_frame(jvm, address);
	for (size_t i = 0; i < site->count; i++)
		if (!(site->frames[i] = method_frame(jvm, activations[i], frames)))
			return false;
	/* Code whose classes were unloaded may linger, but with no method. */
	return site->count && is_still_there(jvm, false, address, id) &&
	       jvm_value(jvm, blob, jvm->method);
}

static bool name_frame(const struct runtime_layout *description, const __u64 frame[2],
		       struct runtime_frames *frames, struct runtime_site *site)
{
	return (frame[0] & IS_INTERPRETED ? name_interpreted : name_compiled)(
		frames, (const struct jvm *)description, frame[0] % IS_INTERPRETED, frame[1], site);
}

const struct runtime hotspot_runtime = {
	.description_size = sizeof(struct jvm),
	.describe = jvm_describe,
	.name = name_frame,
};
