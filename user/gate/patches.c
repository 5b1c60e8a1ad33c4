#include "user/gate/patches.h"

#include <string.h>

static enum patch_state patch_state(struct memory *memory, const struct patch *patch)
{
	uint8_t bytes[sizeof(patch->changed)];

	if (!memory_read(memory, patch->address, bytes, patch->length))
		return PATCH_ABSENT;
	if (!memcmp(bytes, patch->changed, patch->length))
		return PATCH_PRESENT;
	if (!memcmp(bytes, patch->original, patch->length))
		return PATCH_ABSENT;
	return (bytes[0] == BREAKPOINT || bytes[0] == patch->original[0]) &&
			       !memcmp(bytes + 1, patch->changed + 1, patch->length - 1)
		       ? PATCH_COVERED
		       : PATCH_ABSENT;
}

bool patch_is_in_code(struct memory *memory, const struct patch *patch, enum patch_kind kind)
{
	return patch_is_trampoline(patch) == (kind == PATCHES_IN_PADDING) &&
	       patch_state(memory, patch) != PATCH_ABSENT;
}

size_t patches_count(struct memory *memory, const struct gate_header *gate, enum patch_state state)
{
	size_t count = 0;

	for (size_t i = 0; i < gate->patch_count; i++)
		count += patch_state(memory, &patches_of(gate)[i]) == state;
	return count;
}

bool patches_all_present(struct memory *memory, const struct gate_header *gate)
{
	return patches_count(memory, gate, PATCH_PRESENT) == gate->patch_count;
}

int64_t patch_reach(const struct gate_header *gate, const struct patch *patch)
{
	const struct patch *last = patch;

	/* A trampoline is written just before the jump that leads to it. */
	if (patch > patches_of(gate) && patch[-1].site == patch->address)
		last--;

	uint64_t target = jump_target(last->changed, last->length, last->address);

	return target ? (int64_t)(target - patch->address) : 0;
}

/* A first byte that need not change is left to whoever may be putting a uprobe on it. */
static bool write_patch(struct memory *memory, const struct patch *patch, const uint8_t *bytes,
			bool is_covered)
{
	size_t kept = is_covered || patch->original[0] == patch->changed[0];

	return memory_write(memory, patch->address + kept, bytes + kept, patch->length - kept);
}

bool patches_apply(struct memory *memory, const struct gate_header *gate)
{
	const struct patch *patches = patches_of(gate);

	for (const struct patch *patch = patches; patch < patches + gate->patch_count; patch++)
		if (patch_state(memory, patch) != PATCH_PRESENT &&
		    !write_patch(memory, patch, patch->changed, false))
			return false;
	return true;
}

bool patches_remove(struct memory *memory, const struct gate_header *gate, enum patch_kind kind)
{
	const struct patch *patches = patches_of(gate);

	for (const struct patch *patch = patches; patch < patches + gate->patch_count; patch++)
		if (patch_is_in_code(memory, patch, kind) &&
		    !write_patch(memory, patch, patch->original,
				 patch_state(memory, patch) == PATCH_COVERED))
			return false;
	return true;
}
