#include "user/gate/paths.h"

#include "user/gate/inside/layout.h"

/* Where a quick path keeps r10 and r11 if it must, from the stack pointer. A prologue has put
 * nothing in the red zone. */
#define KEPT_R10 (-8)
#define KEPT_R11 (-16)

/* From here on, the frame is as the first COUNT steps leave it. */
static void note_steps(struct path_writer *writer, const struct detour *detour, size_t count)
{
	eh_frame_add_row(&writer->frames, assembler_here(&writer->out),
			 row_after(detour->steps, count));
}

/* From here on, the frame is as at the site, with a call's return address pushed if IS_CALLED. */
static void note_site(struct path_writer *writer, const struct detour *detour, bool is_called)
{
	struct frame_row row = row_after(detour->steps, detour->site);

	row.depth += is_called * sizeof(uint64_t);
	eh_frame_add_row(&writer->frames, assembler_here(&writer->out), row);
}

static void write_step(struct path_writer *writer, const struct instruction *step)
{
	size_t length;

	emit_moved(&writer->out, step, elf_file_code(writer->elf, step->address, &length),
		   writer->placement->bias);
}

/* The callee gets the return address that it would have had. */
static void write_moved_call(struct path_writer *writer, const struct detour *detour, uint64_t end)
{
	struct assembler *out = &writer->out;
	const struct instruction *call = &detour->steps[detour->site];

	EMIT(out, PUSH, number((int32_t)end));
	note_site(writer, detour, true);
	EMIT(out, MOV, memory_operand(ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_NONE, 4, 4),
	     number((int32_t)(end >> 32)));
	if (call->target)
		EMIT(out, JMP, number(writer->placement->bias + call->target));
	else
		EMIT(out, JMP, AT(RIP, writer->placement->bias + call->source_address));
}

static void write_way_back(struct path_writer *writer, const struct detour *detour)
{
	const struct instruction *site = &detour->steps[detour->site];
	uint64_t end = writer->placement->bias + site->address + site->length;

	if (site->flow == FLOW_CALL) {
		write_moved_call(writer, detour, end);
		return;
	}
	write_step(writer, site);
	note_steps(writer, detour, detour->site + 1);
	if (site->flow == FLOW_ON || site->flow == FLOW_BRANCH)
		EMIT(&writer->out, JMP, number(end));
}

/* Code that can be called as the function was, whether or not that is patched. */
static void write_original(struct path_writer *writer, const struct detour *detour)
{
	for (size_t i = 0; i < detour->site; i++) {
		write_step(writer, &detour->steps[i]);
		note_steps(writer, detour, i + 1);
	}
	write_way_back(writer, detour);
}

/* Undoes the prologue, so that the call is again as it was made. */
static void write_slow(struct path_writer *writer, const struct detour *detour,
		       uint64_t description)
{
	struct assembler *out = &writer->out;

	if (detour->keeps_call) {
		EMIT(out, ADD, REG(RSP), number(sizeof(uint64_t)));
		note_site(writer, detour, false);
	}
	for (size_t i = detour->site; i--;) {
		const struct instruction *step = &detour->steps[i];

		if (step->pushes)
			EMIT(out, POP, register_operand(whole_register(step->pushes)));
		else if (step->sp_effect == SP_MOVED)
			EMIT(out, ADD, REG(RSP), number(-(int64_t)step->sp_offset));
		note_steps(writer, detour, i);
	}
	EMIT(out, MOV, AT(RSP, SAVED_R11_OFFSET), REG(R11));
	EMIT(out, LEA, REG(R11), AT(RIP, description));
	EMIT(out, JMP, number(writer->enter));
}

static void write_filter_test(struct path_writer *writer, const struct entry *entry, uint64_t slow)
{
	struct assembler *out = &writer->out;

	EMIT(out, MOV, REG(R10D), register_operand(low_half(argument_register(entry->pointer))));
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
	ZydisRegister size = whole_register(argument_register(entry->size));

	if (entry->count) {
		EMIT(out, MOV, REG(R10), register_operand(size));
		EMIT(out, IMUL, REG(R10),
		     register_operand(whole_register(argument_register(entry->count))));
		size = ZYDIS_REGISTER_R10;
	}
	EMIT(out, LEA, REG(R10), memory_operand(size, ZYDIS_REGISTER_NONE, SAMPLE_PADDING, 8));
	EMIT(out, SUB, REG(R10), AT(R11, offsetof(struct slot, countdown)));
	EMIT(out, JNBE, number(slow));
	EMIT(out, NEG, REG(R10));
	EMIT(out, MOV, AT(R11, offsetof(struct slot, countdown)), REG(R10));
}

static void write_keeping(struct assembler *out, const struct detour *detour)
{
	if (!detour->keeps_scratch)
		return;
	EMIT(out, MOV, AT(RSP, KEPT_R10), REG(R10));
	EMIT(out, MOV, AT(RSP, KEPT_R11), REG(R11));
}

static void write_restoring(struct assembler *out, const struct detour *detour)
{
	if (!detour->keeps_scratch)
		return;
	EMIT(out, MOV, REG(R10), AT(RSP, KEPT_R10));
	EMIT(out, MOV, REG(R11), AT(RSP, KEPT_R11));
}

static void write_quick(struct path_writer *writer, const struct detour *detour, uint64_t slow)
{
	struct assembler *out = &writer->out;
	const struct entry *entry = detour->function->entry;

	write_keeping(out, detour);
	if (entry->role == ENTRY_RELEASE || reallocates(entry->role) || entry->role == ENTRY_RESIZE)
		write_filter_test(writer, entry, slow);
	if (entry->role != ENTRY_RELEASE) {
		write_slot_lookup(writer);
		write_counting(out, entry, slow);
	}
	write_restoring(out, detour);
	if (detour->comparison >= 0)
		write_step(writer, &detour->steps[detour->comparison]);
	if (detour->keeps_call)
		EMIT(out, JMP,
		     number(writer->placement->bias + detour->steps[detour->site].target));
	else
		write_way_back(writer, detour);
}

static uint64_t write_description(struct assembler *out, const struct detour *detour,
				  uint64_t original)
{
	const struct entry *entry = detour->function->entry;
	const struct gated_entry gated = {
		.original = original,
		.role = entry->role,
		.size = entry->size,
		.count = entry->count,
		.pointer = entry->pointer,
		.throws = !!(entry->flags & ENTRY_THROWS),
		.jumps_to_hook = detour->jumps_to_hook,
	};

	emit_alignment(out, _Alignof(struct gated_entry));
	return emit_data(out, &gated, sizeof(gated));
}

uint64_t paths_write(struct path_writer *writer, const struct detour *detour)
{
	struct assembler *out = &writer->out;
	const struct entry *entry = detour->function->entry;
	uint64_t original = emit_alignment(out, 16);

	eh_frame_begin(&writer->frames, original);
	write_original(writer, detour);

	uint64_t description = write_description(out, detour, original);
	uint64_t slow_from_quick = assembler_here(out);

	note_site(writer, detour, detour->keeps_call);
	write_restoring(out, detour);

	uint64_t start = assembler_here(out);

	write_slow(writer, detour, description);
	if (entry->role != ENTRY_DUPLICATE) {
		start = emit_alignment(out, CACHE_LINE_BYTES);
		note_site(writer, detour, detour->keeps_call);
		write_quick(writer, detour, slow_from_quick);
	}
	eh_frame_end(&writer->frames, assembler_here(out));
	return start;
}
