#include "user/gate/file.h"

#include "user/base/hash.h"
#include "user/gate/eh_frame.h"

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

/* The file that is being built. */
struct builder {
	struct assembler out;
	struct eh_frame frames;
	Elf *elf;
	const struct placement *placement;
	uint64_t inside; /* where the inside code is */
	struct patch *patches;
	size_t patch_count;
};

/* Adds the jump to TARGET that goes into the detour's trampoline, or else into its site. */
static uint64_t add_patch(struct builder *builder, const struct detour *detour, bool is_trampoline,
			  uint64_t target)
{
	uint64_t bias = builder->placement->bias, site = detour->steps[detour->site].address;
	uint64_t place = is_trampoline ? detour->trampoline : site;
	struct patch patch = { .address = bias + place, .site = bias + site };
	size_t available;

	patch.length = is_trampoline
			       ? trampoline_write(patch.changed, patch.address, target)
			       : detour_write_jump(detour, patch.changed, patch.address, target);
	memcpy(patch.original, elf_file_code(builder->elf, place, &available), patch.length);
	builder->out.failed |= !patch.length;
	*APPEND(builder->patches, builder->patch_count) = patch;
	return patch.address;
}

static void add_detour(struct builder *builder, const struct detour *detour)
{
	struct gate_paths paths = {
		.out = &builder->out,
		.detour = detour,
		.bias = builder->placement->bias,
		.enter = builder->inside + inside_offsets().enter,
		.slots = builder->placement->state + offsetof(struct gate_state, slots),
		.filter = builder->placement->state + offsetof(struct gate_state, filter),
	};
	uint64_t target = gate_paths_write(&paths);

	eh_frame_add(&builder->frames, paths.rows, paths.row_count, assembler_here(paths.out));
	free(paths.rows);
	if (detour->trampoline)
		target = add_patch(builder, detour, true, target);
	add_patch(builder, detour, false, target);
}

DEFINE_ORDER(by_address, uint64_t, *it)

/* At a trampoline, the frame is as at its site. */
static void describe_trampolines(struct builder *builder, const struct detours *detours,
				 struct gate_facts *facts)
{
	struct eh_frame *frames = &builder->frames;
	SCOPED uint64_t *trampolines = NULL;

	for (size_t i = 0; i < detours->count; i++) {
		const struct detour *at = &detours->all[i];
		const struct placed_row trampoline = { builder->placement->bias + at->trampoline,
						       row_after(at->steps, at->site) };

		if (!at->trampoline)
			continue;
		*APPEND(trampolines, facts->trampoline_count) = trampoline.address;
		if (at->is_trampoline_in_fde)
			*APPEND(frames->inner_trampolines, frames->inner_trampoline_count) =
				trampoline;
		else
			eh_frame_add(frames, &trampoline, 1, trampoline.address + TRAMPOLINE_BYTES);
	}
	SORT(frames->inner_trampolines, frames->inner_trampoline_count, by_address);
	SORT(trampolines, facts->trampoline_count, by_address);
	facts->trampolines = emit_alignment(&builder->out, sizeof(*trampolines));
	emit_data(&builder->out, trampolines, facts->trampoline_count * sizeof(*trampolines));
}

/* This ends the file. */
static void write_frames_and_facts(struct builder *builder, const struct detours *detours)
{
	struct assembler *out = &builder->out;
	struct inside_offsets offsets = inside_offsets();
	struct gate_facts facts = {
		.state = builder->placement->state,
		.start = out->base,
		.allocator = builder->patches->address,
	};

	describe_trampolines(builder, detours, &facts);
	eh_frame_write(&builder->frames, out, builder->inside + offsets.eh_frame,
		       builder->inside + (inside_code_end - inside_code), builder->elf,
		       builder->placement->bias, &facts);
	eh_frame_deinit(&builder->frames);
	facts.end = assembler_here(out);
	memcpy(out->bytes + (builder->inside + offsets.facts - out->base), &facts, sizeof(facts));
}

struct gate_file gate_file_build(Elf *elf, const struct detours *detours,
				 const struct placement *placement)
{
	struct builder builder = { { .base = placement->address }, .elf = elf, placement };
	struct assembler *out = &builder.out;

	if (!detours->count)
		return (struct gate_file){ 0 };
	emit_data(out, NULL,
		  sizeof(struct gate_header) + 2 * detours->count * sizeof(struct patch));
	emit_alignment(out, CACHE_LINE_BYTES);
	builder.inside = emit_data(out, inside_code, inside_code_end - inside_code);
	for (size_t i = 0; i < detours->count; i++)
		add_detour(&builder, &detours->all[i]);
	write_frames_and_facts(&builder, detours);

	SCOPED struct patch *patches = builder.patches;
	struct gate_header *header = (struct gate_header *)out->bytes;

	if (out->failed || builder.patch_count > MAX_PATCHES) {
		free(out->bytes);
		return (struct gate_file){ 0 };
	}
	*header = (struct gate_header){
		.name = GATE_NAME,
		.version = gate_version(),
		.state = placement->state,
		.code = patches->address,
		.inode = placement->inode,
		.probe_offset = builder.inside + inside_offsets().probe - placement->address,
		.patch_count = builder.patch_count,
	};
	memcpy(patches_of(header), patches, builder.patch_count * sizeof(*patches));
	header->fingerprint = hash_bytes(out->bytes, out->bytes + out->size);
	return (struct gate_file){ header, out->size };
}
