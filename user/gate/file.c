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

static struct inside_offsets inside_offsets(void)
{
	struct inside_offsets offsets;

	memcpy(&offsets, inside_code, sizeof(offsets));
	return offsets;
}

struct gate_inside gate_inside(const struct gate_header *header, uint64_t start)
{
	struct inside_offsets offsets = inside_offsets();
	uint64_t inside = start + header->probe_offset - offsets.probe;

	return (struct gate_inside){ inside + offsets.facts, inside + offsets.after_wait,
				     inside + offsets.find_object };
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

	if (!detour->trampoline) {
		patches[0] = jump_patch(writer, site, detour->keeps_prefix, sizeof(int32_t), path);
		if (detour->keeps_call)
			patches[0].changed[0] = NEAR_CALL;
		return 1;
	}
	patches[0] = jump_patch(writer, detour->trampoline, false, sizeof(int32_t), path);
	patches[1] =
		jump_patch(writer, site, detour->keeps_prefix, sizeof(int8_t), patches[0].address);
	patches[0].site = patches[1].address;
	return 2;
}

static int by_address(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* At a trampoline, the frame is as at its site. */
static void describe_trampolines(struct path_writer *writer, const struct detours *detours,
				 struct gate_facts *facts)
{
	struct eh_frame *frames = &writer->frames;
	SCOPED uint64_t *trampolines = NULL;

	for (size_t i = 0; i < detours->count; i++) {
		const struct detour *at = &detours->all[i];
		const struct trampoline_row trampoline = { writer->placement->bias + at->trampoline,
							   row_after(at->steps, at->site) };

		if (!at->trampoline)
			continue;
		*APPEND(trampolines, facts->trampoline_count) = trampoline.address;
		if (at->is_trampoline_in_fde) {
			*APPEND(frames->inner_trampolines, frames->inner_trampoline_count) =
				trampoline;
			continue;
		}
		eh_frame_begin(frames, trampoline.address);
		eh_frame_add_row(frames, trampoline.address, trampoline.row);
		eh_frame_end(frames, trampoline.address + NEAR_JUMP_BYTES);
	}
	SORT(frames->inner_trampolines, frames->inner_trampoline_count, by_address);
	SORT(trampolines, facts->trampoline_count, by_address);
	facts->trampolines = emit_alignment(&writer->out, sizeof(*trampolines));
	emit_data(&writer->out, trampolines, facts->trampoline_count * sizeof(*trampolines));
}

/* This ends the file. INSIDE is where the inside code is. */
static void write_frames_and_facts(struct path_writer *writer, const struct detours *detours,
				   uint64_t inside, uint64_t allocator)
{
	struct assembler *out = &writer->out;
	struct inside_offsets offsets = inside_offsets();
	struct gate_facts facts = {
		.state = writer->placement->state,
		.start = out->base,
		.allocator = allocator,
	};

	describe_trampolines(writer, detours, &facts);
	eh_frame_write(&writer->frames, out, inside + offsets.eh_frame,
		       inside + (inside_code_end - inside_code), writer->elf,
		       writer->placement->bias, &facts);
	eh_frame_deinit(&writer->frames);
	facts.end = assembler_here(out);
	memcpy(out->bytes + (inside + offsets.facts - out->base), &facts, sizeof(facts));
}

struct gate_file gate_file_build(Elf *elf, const struct detours *detours,
				 const struct placement *placement)
{
	struct path_writer writer = { { .base = placement->address }, .elf = elf, placement };
	struct assembler *out = &writer.out;
	SCOPED struct patch *patches = NEW_ARRAY(struct patch, 2 * detours->count + 1);
	struct inside_offsets offsets = inside_offsets();
	size_t patch_count = 0;

	emit_data(out, NULL, sizeof(struct gate_header) + 2 * detours->count * sizeof(*patches));
	emit_alignment(out, CACHE_LINE_BYTES);

	uint64_t inside = emit_data(out, inside_code, inside_code_end - inside_code);

	writer.enter = inside + offsets.enter;
	for (size_t i = 0; i < detours->count; i++)
		patch_count +=
			add_patches(&writer, &detours->all[i],
				    paths_write(&writer, &detours->all[i]), patches + patch_count);
	write_frames_and_facts(&writer, detours, inside, patches->address);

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
