#include "user/gate/file.h"

#include "user/base/hash.h"
#include "user/gate/inside/layout.h"
#include "user/gate/paths.h"

#include <string.h>

extern const uint8_t inside_code[], inside_code_end[];

static uint64_t hash_bytes(const uint8_t *bytes, const uint8_t *end)
{
	uint64_t hash = 0;

	while (bytes < end)
		hash = hash_add(hash, *bytes++);
	return hash;
}

uint64_t gate_version(void)
{
	return hash_add(hash_bytes(inside_code, inside_code_end), sizeof(struct gate_state));
}

/* A jump at the ELF address PLACE. SIZE is that of its distance. */
static struct patch jump_patch(struct path_writer *writer, uint64_t place, bool keeps_prefix,
			       size_t size, uint64_t target)
{
	struct patch patch = {
		.address = writer->placement->bias + place,
		.site = writer->placement->bias + place,
		.length = keeps_prefix + 1 + size,
	};
	int64_t distance = (int64_t)(target - (patch.address + patch.length));
	size_t available;

	memcpy(patch.original, elf_file_code(writer->elf, place, &available), patch.length);
	patch.changed[0] = patch.original[0];
	patch.changed[keeps_prefix] = size == sizeof(int8_t) ? SHORT_JUMP : NEAR_JUMP;
	memcpy(&patch.changed[keeps_prefix + 1], &distance, size);
	writer->out.failed |= distance != (int32_t)distance;
	return patch;
}

/* Returns how many it has added. */
static size_t add_patches(struct path_writer *writer, const struct detour *detour, uint64_t path,
			  struct patch *patches)
{
	uint64_t site = detour->steps[detour->site].address;

	if (!detour->hop) {
		patches[0] = jump_patch(writer, site, detour->keeps_prefix, sizeof(int32_t), path);
		return 1;
	}
	patches[0] = jump_patch(writer, detour->hop, false, sizeof(int32_t), path);
	patches[1] =
		jump_patch(writer, site, detour->keeps_prefix, sizeof(int8_t), patches[0].address);
	patches[0].site = patches[1].address;
	return 2;
}

static uint64_t original_of_stand_in(const struct detours *detours, const uint64_t *originals,
				     const struct allocator_function *function)
{
	for (size_t i = 0; function->stand_in && i < detours->count; i++)
		if (detours->all[i].function->span.start == function->stand_in)
			return originals[i];
	return 0;
}

static size_t write_paths(struct path_writer *writer, const struct detours *detours,
			  struct patch *patches)
{
	SCOPED uint64_t *originals = NEW_ARRAY(uint64_t, detours->count);
	size_t count = 0;

	for (size_t i = 0; i < detours->count; i++)
		originals[i] = path_write_original(writer, &detours->all[i]);
	for (size_t i = 0; i < detours->count; i++) {
		const struct detour *detour = &detours->all[i];
		uint64_t stand_in = original_of_stand_in(detours, originals, detour->function);
		uint64_t path = path_write_quick(writer, detour, originals[i], stand_in);

		writer->out.failed |= detour->function->may_throw && !stand_in;
		count += add_patches(writer, detour, path, patches + count);
	}
	return count;
}

struct gate_file gate_file_build(Elf *elf, const struct detours *detours,
				 const struct placement *placement)
{
	struct path_writer writer = { { .base = placement->address }, elf, placement, 0 };
	struct assembler *out = &writer.out;
	SCOPED struct patch *patches = NEW_ARRAY(struct patch, 2 * detours->count);
	struct inside_offsets offsets;

	memcpy(&offsets, inside_code, sizeof(offsets));
	emit_data(out, NULL, sizeof(struct gate_header) + 2 * detours->count * sizeof(*patches));
	emit_alignment(out, CACHE_LINE_BYTES);

	uint64_t inside = emit_data(out, inside_code, inside_code_end - inside_code);

	writer.enter = inside + offsets.enter;

	size_t patch_count = write_paths(&writer, detours, patches);
	struct gate_header *header = (struct gate_header *)out->bytes;

	if (out->failed || !patch_count || patch_count > MAX_PATCHES) {
		free(out->bytes);
		return (struct gate_file){ 0 };
	}
	*header = (struct gate_header){
		.name = GATE_NAME,
		.version = gate_version(),
		.state = placement->state,
		.code = patches->address,
		.inode = placement->inode,
		.probe_offset = inside + offsets.probe - placement->address,
		.patch_count = patch_count,
	};
	memcpy(patches_of(header), patches, patch_count * sizeof(*patches));
	header->fingerprint = hash_bytes(out->bytes, out->bytes + out->size);
	return (struct gate_file){ header, out->size };
}
