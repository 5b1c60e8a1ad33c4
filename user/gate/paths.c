#include "user/gate/paths.h"

#include "user/gate/inside/layout.h"

static void write_step(struct path_writer *writer, const struct instruction *step)
{
	size_t length;

	emit_moved(&writer->out, step, elf_file_code(writer->elf, step->address, &length),
		   writer->placement->bias);
}

static void write_way_back(struct path_writer *writer, const struct detour *detour)
{
	const struct instruction *site = &detour->steps[detour->site];

	write_step(writer, site);
	if (site->flow == FLOW_ON || site->flow == FLOW_BRANCH)
		EMIT(&writer->out, JMP,
		     number(writer->placement->bias + site->address + site->length));
}

uint64_t path_write_original(struct path_writer *writer, const struct detour *detour)
{
	uint64_t start = emit_alignment(&writer->out, 16);

	for (size_t i = 0; i < detour->site; i++)
		write_step(writer, &detour->steps[i]);
	write_way_back(writer, detour);
	return start;
}

static void write_undoing(struct assembler *out, const struct detour *detour)
{
	for (const struct instruction *step = detour->steps + detour->site; step-- > detour->steps;)
		if (step->pushes)
			EMIT(out, POP, register_operand(whole_register(step->pushes)));
		else if (step->sp_effect == SP_MOVED)
			EMIT(out, ADD, REG(RSP), number(-(int64_t)step->sp_offset));
}

static void write_filter_test(struct path_writer *writer, const struct entry *entry, uint64_t slow)
{
	struct assembler *out = &writer->out;

	EMIT(out, MOV, REG(R10D), register_operand(low_half(x86_64_argument(entry->pointer))));
	EMIT(out, SHR, REG(R10D), number(FILTER_SHIFT));
	EMIT(out, MOV, REG(R11),
	     number(writer->placement->state + offsetof(struct gate_state, filter)));
	EMIT(out, CMP, memory_operand(ZYDIS_REGISTER_R11, ZYDIS_REGISTER_R10, 0, 1), number(0));
	EMIT(out, JNZ, number(slow));
}

/* Leaves the thread's slot in r11. */
static void write_slot_lookup(struct path_writer *writer)
{
	struct assembler *out = &writer->out;

	EMIT_PREFIXED(out, ZYDIS_ATTRIB_HAS_SEGMENT_FS, IMUL, REG(R11), AT(NONE, 0),
		      number(SLOT_MULTIPLIER));
	EMIT(out, SHR, REG(R11), number(SLOT_SHIFT - __builtin_ctz(sizeof(struct slot))));
	EMIT(out, AND, REG(R11D), number((SLOT_COUNT - 1) * sizeof(struct slot)));
	EMIT(out, MOV, REG(R10),
	     number(writer->placement->state + offsetof(struct gate_state, slots)));
	EMIT(out, ADD, REG(R11), REG(R10));
}

/* A countdown that has run out is never stored, so a thread that shares it is not led astray. */
static void write_counting(struct assembler *out, const struct entry *entry, uint64_t slow)
{
	ZydisRegister size = whole_register(x86_64_argument(entry->size));

	if (entry->count) {
		EMIT(out, MOV, REG(R10), register_operand(size));
		EMIT(out, IMUL, REG(R10),
		     register_operand(whole_register(x86_64_argument(entry->count))));
		size = ZYDIS_REGISTER_R10;
	}
	EMIT(out, LEA, REG(R10), memory_operand(size, ZYDIS_REGISTER_NONE, SAMPLE_PADDING, 8));
	EMIT(out, SUB, REG(R10), AT(R11, offsetof(struct slot, countdown)));
	EMIT(out, JNBE, number(slow));
	EMIT(out, NEG, REG(R10));
	EMIT(out, MOV, AT(R11, offsetof(struct slot, countdown)), REG(R10));
}

/* A function that may call another entry runs under a frame, by which that one knows not to give
 * the block a second chance. The arguments are kept for when a stand-in fails. */
static void write_outer_call(struct assembler *out, const struct gated_entry *gated)
{
	uint64_t original = gated->original, stand_in = gated->stand_in;

	EMIT(out, PUSH, REG(RBP));
	EMIT(out, MOV, REG(RBP), REG(RSP));
	if (stand_in) {
		EMIT(out, PUSH, REG(RDI));
		EMIT(out, PUSH, REG(RSI));
	}
	EMIT(out, PUSH, REG(RDX)); /* always, to keep the stack aligned */
	EMIT(out, PUSH, REG(R11));
	EMIT(out, MOV, AT(R11, offsetof(struct slot, outer_frame)), REG(RBP));
	EMIT(out, MOV, REG(R10), number(gated->places));
	EMIT(out, MOV, AT(R11, offsetof(struct slot, outer_places)), REG(R10));
	EMIT(out, CALL, number(stand_in ?: original));
	EMIT(out, MOV, REG(R11), AT(RSP, 0));
	EMIT(out, MOV, AT(R11, offsetof(struct slot, outer_frame)), number(0));
	if (stand_in) {
		EMIT(out, MOV, REG(RDI), AT(RBP, -8));
		EMIT(out, MOV, REG(RSI), AT(RBP, -16));
		EMIT(out, MOV, REG(RDX), AT(RBP, -24));
	}
	EMIT(out, LEAVE);
	if (stand_in) {
		EMIT(out, TEST, REG(RAX), REG(RAX));
		EMIT(out, JZ, number(original));
	}
	EMIT(out, RET);
}

static struct gated_entry describe(const struct placement *placement,
				   const struct allocator_function *function, uint64_t original,
				   uint64_t stand_in)
{
	const struct entry *entry = function->entry;

	return (struct gated_entry){
		.state = placement->state,
		.original = original,
		.stand_in = stand_in,
		.places = original << 32 | (uint32_t)(placement->bias + function->span.start),
		.role = entry->role,
		.size = entry->size,
		.count = entry->count,
		.pointer = entry->pointer,
		.untraceable = !!(entry->flags & ENTRY_UNTRACEABLE),
		.is_direct = function->is_direct,
		.has_hooks = function->has_hooks,
	};
}

uint64_t path_write_quick(struct path_writer *writer, const struct detour *detour,
			  uint64_t original, uint64_t stand_in)
{
	struct assembler *out = &writer->out;
	const struct entry *entry = detour->function->entry;
	struct gated_entry gated =
		describe(writer->placement, detour->function, original, stand_in);

	emit_alignment(out, _Alignof(struct gated_entry));

	uint64_t description = emit_data(out, &gated, sizeof(gated));
	uint64_t slow_from_site = assembler_here(out);

	write_undoing(out, detour);

	uint64_t slow_from_entry = EMIT(out, MOV, REG(R11), number(description));

	EMIT(out, JMP, number(writer->enter));
	if (entry->role == ENTRY_DUPLICATE || entry->flags & ENTRY_UNTRACEABLE)
		return slow_from_site;

	uint64_t start = emit_alignment(out, CACHE_LINE_BYTES);

	if (entry->role == ENTRY_RELEASE) {
		write_filter_test(writer, entry, slow_from_site);
	} else if (detour->function->is_direct && !stand_in) {
		write_slot_lookup(writer);
		write_counting(out, entry, slow_from_site);
	} else {
		write_undoing(out, detour);
		if (reallocates(entry->role) || entry->role == ENTRY_RESIZE)
			write_filter_test(writer, entry, slow_from_entry);
		write_slot_lookup(writer);
		EMIT(out, CMP, AT(R11, offsetof(struct slot, outer_frame)), number(0));
		EMIT(out, JNZ, number(slow_from_entry));
		write_counting(out, entry, slow_from_entry);
		write_outer_call(out, &gated);
		return start;
	}
	if (detour->comparison >= 0)
		write_step(writer, &detour->steps[detour->comparison]);
	write_way_back(writer, detour);
	return start;
}
