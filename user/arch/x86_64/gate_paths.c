#include "user/arch/detour.h"
#include "user/arch/x86_64/encoder.h"

/* Where a quick path keeps r10 and r11 if it must, from the stack pointer. A prologue has put
 * nothing in the red zone. */
#define KEPT_R10 (-8)
#define KEPT_R11 (-16)

/* From here on, the frame is as the first COUNT steps leave it. */
static struct frame_row *note_steps(struct gate_paths *paths, size_t count)
{
	struct placed_row *row = APPEND(paths->rows, paths->row_count);

	*row = (struct placed_row){ assembler_here(paths->out),
				    row_after(paths->detour->steps, count) };
	return &row->row;
}

/* From here on, the frame is as at the site, with a call's return address pushed if IS_CALLED. */
static void note_site(struct gate_paths *paths, bool is_called)
{
	note_steps(paths, paths->detour->site)->depth += is_called * sizeof(uint64_t);
}

static void write_step(struct gate_paths *paths, size_t index)
{
	emit_moved(paths->out, &paths->detour->steps[index], paths->detour->code[index],
		   paths->bias);
}

/* The callee gets the return address that it would have had. */
static void write_moved_call(struct gate_paths *paths, const struct detour *detour, uint64_t end)
{
	struct assembler *out = paths->out;
	const struct instruction *call = &detour->steps[detour->site];

	EMIT(out, PUSH, number((int32_t)end));
	note_site(paths, true);
	EMIT(out, MOV, memory_operand(ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_NONE, 4, 4),
	     number((int32_t)(end >> 32)));
	if (call->target)
		EMIT(out, JMP, number(paths->bias + call->target));
	else
		EMIT(out, JMP, AT(RIP, paths->bias + call->source_address));
}

static void write_way_back(struct gate_paths *paths, const struct detour *detour)
{
	const struct instruction *site = &detour->steps[detour->site];
	uint64_t end = paths->bias + site->address + site->length;

	if (site->flow == FLOW_CALL) {
		write_moved_call(paths, detour, end);
		return;
	}
	write_step(paths, detour->site);
	note_steps(paths, detour->site + 1);
	if (site->flow == FLOW_ON || site->flow == FLOW_BRANCH)
		EMIT(paths->out, JMP, number(end));
}

/* Code that can be called as the function was, whether or not that is patched. */
static void write_original(struct gate_paths *paths, const struct detour *detour)
{
	for (size_t i = 0; i < detour->site; i++) {
		write_step(paths, i);
		note_steps(paths, i + 1);
	}
	write_way_back(paths, detour);
}

/* Undoes the prologue, so that the call is again as it was made. */
static void write_slow(struct gate_paths *paths, const struct detour *detour, uint64_t description)
{
	struct assembler *out = paths->out;

	if (detour->keeps_call) {
		EMIT(out, ADD, REG(RSP), number(sizeof(uint64_t)));
		note_site(paths, false);
	}
	for (size_t i = detour->site; i--;) {
		const struct instruction *step = &detour->steps[i];

		if (step->pushes)
			EMIT(out, POP, register_operand(whole_register(step->pushes)));
		else if (step->sp_effect == SP_MOVED)
			EMIT(out, ADD, REG(RSP), number(-(int64_t)step->sp_offset));
		note_steps(paths, i);
	}
	EMIT(out, MOV, AT(RSP, SAVED_R11_OFFSET), REG(R11));
	EMIT(out, LEA, REG(R11), AT(RIP, description));
	EMIT(out, JMP, number(paths->enter));
}

static void write_filter_test(struct gate_paths *paths, const struct gated_entry *entry,
			      uint64_t slow)
{
	struct assembler *out = paths->out;

	EMIT(out, MOV, REG(R10D), register_operand(low_half(argument_register(entry->pointer))));
	EMIT(out, SHR, REG(R10D), number(FILTER_SHIFT));
	EMIT(out, MOV, REG(R11), number(paths->filter));
	EMIT(out, CMP, memory_operand(ZYDIS_REGISTER_R11, ZYDIS_REGISTER_R10, 0, 1), number(0));
	EMIT(out, JNZ, number(slow));
}

/* Leaves the thread's slot in r11. */
static void write_slot_lookup(struct gate_paths *paths)
{
	struct assembler *out = paths->out;

	EMIT_PREFIXED(out, ZYDIS_ATTRIB_HAS_SEGMENT_FS, IMUL, REG(R11), AT(NONE, 0),
		      number(SLOT_MULTIPLIER));
	EMIT(out, SHR, REG(R11), number(SLOT_SHIFT - __builtin_ctz(sizeof(struct slot))));
	EMIT(out, AND, REG(R11D), number((SLOT_COUNT - 1) * sizeof(struct slot)));
	EMIT(out, MOV, REG(R10), number(paths->slots));
	EMIT(out, ADD, REG(R11), REG(R10));
}

/* A countdown that has run out is never stored, so a thread that shares it is not led astray. */
static void write_counting(struct assembler *out, const struct gated_entry *entry, uint64_t slow)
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

static void write_quick(struct gate_paths *paths, const struct detour *detour, uint64_t slow)
{
	struct assembler *out = paths->out;
	const struct gated_entry *entry = &detour->entry;

	write_keeping(out, detour);
	if (entry->role == ENTRY_RELEASE || reallocates(entry->role) || entry->role == ENTRY_RESIZE)
		write_filter_test(paths, entry, slow);
	if (entry->role != ENTRY_RELEASE) {
		write_slot_lookup(paths);
		write_counting(out, entry, slow);
	}
	write_restoring(out, detour);
	if (detour->comparison >= 0)
		write_step(paths, detour->comparison);
	if (detour->keeps_call)
		EMIT(out, JMP, number(paths->bias + detour->steps[detour->site].target));
	else
		write_way_back(paths, detour);
}

uint64_t gate_paths_write(struct gate_paths *paths)
{
	struct assembler *out = paths->out;
	const struct detour *detour = paths->detour;
	struct gated_entry entry = detour->entry;

	entry.original = emit_alignment(out, 16);
	note_steps(paths, 0);
	write_original(paths, detour);
	emit_alignment(out, _Alignof(struct gated_entry));

	uint64_t description = emit_data(out, &entry, sizeof(entry));
	uint64_t slow_from_quick = assembler_here(out);

	note_site(paths, detour->keeps_call);
	write_restoring(out, detour);

	uint64_t start = assembler_here(out);

	write_slow(paths, detour, description);
	if (entry.role != ENTRY_DUPLICATE) {
		start = emit_alignment(out, CACHE_LINE_BYTES);
		note_site(paths, detour->keeps_call);
		write_quick(paths, detour, slow_from_quick);
	}
	return start;
}
