#include "user/gate/patches.h"

#include "user/gate/memory.h"

#include <string.h>

enum patch_state patch_state(int memory, const struct patch *patch)
{
	uint8_t bytes[sizeof(patch->changed)];

	if (!memory_read(memory, patch->address, bytes, patch->length))
		return PATCH_FOREIGN;
	if (!memcmp(bytes, patch->changed, patch->length))
		return PATCH_PRESENT;
	if (!memcmp(bytes, patch->original, patch->length))
		return PATCH_ABSENT;
	return (bytes[0] == BREAKPOINT || bytes[0] == patch->original[0]) &&
			       !memcmp(bytes + 1, patch->changed + 1, patch->length - 1)
		       ? PATCH_COVERED
		       : PATCH_FOREIGN;
}

static bool is_removable(enum patch_state state, const struct patch *patch)
{
	return !patch->stays && (state == PATCH_PRESENT || state == PATCH_COVERED);
}

size_t patches_count_removable(int memory, const struct gate_header *gate)
{
	const struct patch *patches = patches_of(gate);
	size_t count = 0;

	for (size_t i = 0; i < gate->patch_count; i++)
		count += is_removable(patch_state(memory, &patches[i]), &patches[i]);
	return count;
}

bool patches_all_present(int memory, const struct gate_header *gate)
{
	for (size_t i = 0; i < gate->patch_count; i++)
		if (patch_state(memory, &patches_of(gate)[i]) != PATCH_PRESENT)
			return false;
	return true;
}

/* A first byte that need not change is left to whoever may be putting a uprobe on it. */
static bool write_patch(int memory, const struct patch *patch, const uint8_t *bytes,
			bool is_covered)
{
	size_t kept = is_covered || patch->original[0] == patch->changed[0];

	return memory_write(memory, patch->address + kept, bytes + kept, patch->length - kept);
}

bool patches_apply(int memory, const struct gate_header *gate)
{
	const struct patch *patches = patches_of(gate);

	for (const struct patch *patch = patches; patch < patches + gate->patch_count; patch++)
		if (patch_state(memory, patch) != PATCH_PRESENT &&
		    !write_patch(memory, patch, patch->changed, false))
			return false;
	return true;
}

bool patches_withdraw(int memory, const struct gate_header *gate)
{
	const struct patch *patches = patches_of(gate);

	for (const struct patch *patch = patches + gate->patch_count; patch-- > patches;) {
		enum patch_state state = patch_state(memory, patch);

		if (is_removable(state, patch) &&
		    !write_patch(memory, patch, patch->original, state == PATCH_COVERED))
			return false;
	}
	return true;
}
