#include "user/binary/references.h"

#include "user/base/memory.h"

#define MAX_BODY_BYTES (64 * KIB)
#define LOOK_AHEAD_STEPS 24

struct linkage linkage_read(const struct code_reader *code)
{
	return (struct linkage){
		code,
		{ slot_table_read(code->elf, ".got"), slot_table_read(code->elf, ".got.plt") },
	};
}

void linkage_deinit(struct linkage *linkage)
{
	for (size_t i = 0; i < ARRAY_SIZE(linkage->tables); i++)
		free(linkage->tables[i].all);
}

static const struct destination *slot_at(const struct linkage *linkage, uint64_t address)
{
	return slot_table_at(&linkage->tables[0], address)
		       ?: slot_table_at(&linkage->tables[1], address);
}

/* What the dynamic linker write-protects once it has relocated it does not count. */
static bool is_writable(Elf *elf, uint64_t address)
{
	bool writable = false;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (address - segment.p_vaddr >= segment.p_memsz)
			continue;
		if (segment.p_type == PT_GNU_RELRO)
			return false;
		writable |= segment.p_type == PT_LOAD && segment.p_flags & PF_W;
	}
	return writable;
}

/* The slot that the code at ADDRESS jumps through, if it is a stub of the linker's. */
static const struct destination *slot_of_stub(const struct linkage *linkage, uint64_t address)
{
	struct instruction at;

	return code_decode_first(linkage->code, address, &at) && at.flow == FLOW_JUMP_THROUGH
		       ? slot_at(linkage, at.target)
		       : NULL;
}

static struct reference through_slot(const struct linkage *linkage, uint64_t operand,
				     const struct destination *slot)
{
	Elf *elf = linkage->code->elf;
	struct reference reference = { REFERS_TO_NOTHING, operand, *slot, false };

	if ((!slot->address && slot->name) || elf_file_offset(elf, slot->address))
		reference.kind = REFERS_TO_FUNCTION;
	else if (is_writable(elf, slot->address))
		reference.kind = REFERS_TO_OBJECT;
	return reference;
}

struct reference reference_of(const struct linkage *linkage, const struct instruction *at)
{
	bool is_direct = at->target && at->flow != FLOW_JUMP_THROUGH;
	uint64_t operand = is_direct ? at->target : at->operand_address;
	struct reference reference = { REFERS_TO_NOTHING, operand, { .address = operand }, false };

	if (!operand)
		return reference;

	const struct destination *slot =
		is_direct ? slot_of_stub(linkage, operand) : slot_at(linkage, operand);

	if (slot)
		return through_slot(linkage, operand, slot);
	if (is_direct)
		reference.kind = REFERS_TO_FUNCTION;
	else if (at->flow == FLOW_ON && at->stores && at->sp_effect == SP_KEPT)
		reference.kind = REFERS_TO_VARIABLE;
	else if (at->takes_address && is_writable(linkage->code->elf, operand))
		reference.kind = REFERS_TO_OBJECT;
	return reference;
}

static bool stores_outside_frame(const struct instruction *at)
{
	return at->flow == FLOW_ON && at->stores && !(at->reads & REGISTER_BIT(REGISTER_SP));
}

/* Steps on from AT, along jumps but not along branches. */
static bool look_ahead(const struct code_reader *code, struct instruction *at)
{
	return code_decode(code, at->flow == FLOW_JUMP ? at->target : at->address + at->length, at);
}

static bool goes_straight_on(const struct instruction *at)
{
	return at->flow == FLOW_ON || at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP;
}

/* A function that then returns a constant has failed, or had nothing to do. */
static bool only_returns_after(const struct code_reader *code, struct instruction at)
{
	for (int i = 0; i < LOOK_AHEAD_STEPS && look_ahead(code, &at) && goes_straight_on(&at); i++)
		if (stores_outside_frame(&at) || at.flow == FLOW_BRANCH ||
		    ((at.zeroes || at.sets_constant) && at.writes & REGISTER_BIT(RESULT_REGISTER)))
			return false;
	return at.flow == FLOW_RETURN;
}

/* Of the address that AT puts in a register, or of one that is computed from it. */
static bool is_stored_through(const struct code_reader *code, struct instruction at)
{
	uint32_t holders = at.writes;

	for (int i = 0; i < LOOK_AHEAD_STEPS && look_ahead(code, &at) && goes_straight_on(&at);
	     i++) {
		bool is_computed =
			at.reads & holders && (at.takes_address || at.adds || at.copy_to);

		if (stores_outside_frame(&at) && at.reads & holders)
			return true;
		holders = is_computed ? holders | at.writes : holders & ~at.writes;
	}
	return false;
}

static struct reference reference_in_body(const struct linkage *linkage,
					  const struct instruction *at)
{
	struct reference reference = reference_of(linkage, at);

	if (reference.kind == REFERS_TO_OBJECT)
		reference.is_decisive = is_stored_through(linkage->code, *at);
	else if (at->flow == FLOW_CALL)
		reference.is_decisive = only_returns_after(linkage->code, *at);
	else
		reference.is_decisive = reference.kind == REFERS_TO_VARIABLE || at->flow != FLOW_ON;
	return reference;
}

static struct body_step step_of(const struct linkage *linkage, const struct instruction *at,
				struct span function)
{
	bool jumps = at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH;
	bool stays = jumps && span_holds(function, at->target);

	return (struct body_step){
		.address = at->address,
		.reference = stays ? (struct reference){ 0 } : reference_in_body(linkage, at),
		.branch = stays ? at->target : 0,
		.goes_on = at->flow == FLOW_ON || at->flow == FLOW_BRANCH || at->flow == FLOW_CALL,
		.leaves = (jumps && !stays) || at->flow == FLOW_RETURN ||
			  at->flow == FLOW_JUMP_THROUGH || at->flow == FLOW_UNKNOWN,
	};
}

struct body body_read(const struct linkage *linkage, struct span function)
{
	struct body body = { 0 };
	struct instruction at;

	for (uint64_t next = function.start;
	     next < function.end && next - function.start < MAX_BODY_BYTES &&
	     code_decode(linkage->code, next, &at);
	     next += at.length) {
		struct body_step step = step_of(linkage, &at, function);

		*APPEND(body.steps, body.count) = step;
		body.stores |= stores_outside_frame(&at);
		body.calls |= at.flow == FLOW_CALL || (step.leaves && at.flow != FLOW_RETURN);
	}
	return body;
}

DEFINE_ORDER(by_address, struct body_step, it->address)

struct walk {
	uint8_t *arrivals; /* for each step, the kinds of path that are known to get there */
	size_t *pending, pending_count;
};

static void arrive(struct walk *walk, size_t step, enum paths paths)
{
	if (!(paths & ~walk->arrivals[step]))
		return;
	walk->arrivals[step] |= paths;
	walk->pending[walk->pending_count++] = step;
}

enum paths body_paths(const struct body *body, reference_judge *judge, void *context)
{
	/* A step is pending at most once for each kind of path. */
	SCOPED size_t *pending = NEW_ARRAY(size_t, 2 * body->count);
	SCOPED uint8_t *arrivals = NEW_ARRAY(uint8_t, body->count);
	struct walk walk = { arrivals, pending, 0 };
	enum paths found = NO_PATH;

	if (body->count)
		arrive(&walk, 0, PATH_PAST_NOTHING);
	while (walk.pending_count) {
		size_t index = pending[--walk.pending_count];
		const struct body_step *step = &body->steps[index];
		const struct body_step *target =
			SEARCH(&(struct body_step){ .address = step->branch }, body->steps,
			       body->count, by_address);
		enum step_kind step_kind =
			step->reference.kind ? judge(context, &step->reference) : STEP_NEUTRAL;
		enum paths after = step_kind == STEP_NEUTRAL  ? arrivals[index]
				   : step_kind == STEP_WANTED ? PATH_PAST_WANTED
							      : NO_PATH;

		if (step->leaves)
			found |= after;
		if (step->branch && target)
			arrive(&walk, target - body->steps, after);
		/* A conditional tail call that is not taken refers to nothing. */
		if (step->goes_on && index + 1 < body->count)
			arrive(&walk, index + 1, step->leaves ? arrivals[index] : after);
	}
	return found;
}
