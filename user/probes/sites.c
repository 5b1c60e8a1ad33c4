#include "user/probes/sites.h"

#include "user/base/memory.h"
#include "user/binary/prologue.h"

#define MAX_PROLOGUE_STEPS 32

bool site_can_hold(union rule rule)
{
	return (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) &&
	       rule.cfa_offset == (int16_t)rule.cfa_offset;
}

void sites_add(struct sites *sites, const struct code_reader *code, const struct instruction *at,
	       union rule rule, union site_shape shape)
{
	uint64_t file_offset = elf_file_offset(code->elf, at->address);

	shape.stepped = !at->emulated;
	shape.cfa_from_fp = rule.kind == RULE_FROM_FP;
	shape.cfa_offset = (int16_t)rule.cfa_offset;
	shape.fp_offset = rule.fp_offset;
	for (size_t i = 0; i < sites->count; i++)
		if (sites->all[i].file_offset == file_offset &&
		    sites->all[i].shape.kind == shape.kind &&
		    sites->all[i].shape.condition == shape.condition)
			return;
	if (file_offset)
		*APPEND(sites->all, sites->count) = (struct probe_site){ file_offset, shape };
}

static bool sets_frame_pointer(const struct instruction *at)
{
	return at->copy_to == REGISTER_FP && at->copy_from == REGISTER_SP;
}

/* Before its first line, a function also moves its arguments to where they are to be kept: to the
 * registers that it has saved or, if it is not optimised, into its frame. */
static bool is_of_prologue(const struct instruction *at, bool has_frame_pointer)
{
	return at->pushes || register_set(at->copy_to) & CALLEE_SAVED ||
	       (at->sp_effect == SP_MOVED && at->sp_offset < 0) ||
	       (has_frame_pointer && at->flow == FLOW_ON && at->stores &&
		at->reads & REGISTER_BIT(REGISTER_FP));
}

/* With debug information a debugger takes the entry of optimised code, or the end of the prologue.
 * Without, gdb skips a landing pad, a push of the frame pointer, and the setting of it. */
struct debugger_stops debugger_stops_of(const struct code_reader *code, uint64_t function)
{
	struct debugger_stops stops = { function, function, function, function };
	bool has_frame_pointer = false;
	struct instruction at;

	if (code_decode(code, function, &at) && instruction_is_landing_pad(&at))
		stops.after_landing_pad = stops.after_prologue = function + at.length;
	for (int i = 0; i < MAX_PROLOGUE_STEPS && code_decode(code, stops.after_prologue, &at) &&
			is_of_prologue(&at, has_frame_pointer);
	     i++) {
		stops.after_prologue += at.length;
		has_frame_pointer |= sets_frame_pointer(&at);
		if (i == 0 ? at.pushes == REGISTER_FP : i == 1 && has_frame_pointer)
			stops.after_frame_setup = stops.after_prologue;
	}
	return stops;
}

bool debugger_stops_at(const struct debugger_stops *stops, uint64_t address)
{
	return address == stops->entry || address == stops->after_landing_pad ||
	       address == stops->after_frame_setup || address == stops->after_prologue;
}

/* A place on the straight line from the entry, and the registers that each argument is in there. */
struct place {
	struct instruction at;
	struct frame_layout layout;
	uint32_t size, count, pointer;
};

/* False if the instruction loses the value. One that is not needed is in no register. */
static bool follow(uint32_t *holders, const struct instruction *at)
{
	bool needed = *holders;

	*holders = registers_across(at, *holders, at->copy_from, at->copy_to);
	return *holders || !needed;
}

/* Any store but a push could be the release itself, after which another thread may have the block.
 */
static bool advance(const struct code_reader *code, struct place *place)
{
	const struct instruction at = place->at;

	place->layout = frame_layout_after(place->layout, &at);
	return at.flow == FLOW_ON && (!at.stores || at.pushes) && follow(&place->size, &at) &&
	       follow(&place->count, &at) && follow(&place->pointer, &at) &&
	       site_can_hold(frame_layout_rule(place->layout)) &&
	       code_decode(code, at.address + at.length, &place->at);
}

/* The first address after the entry that a branch lands on. From there on, an instruction may run
 * more than once in a call. */
static uint64_t first_landing(const struct code_reader *code, struct span function)
{
	uint64_t first = function.end;
	struct instruction at;

	for (uint64_t address = function.start; address < function.end; address += at.length) {
		if (!code_decode(code, address, &at))
			return function.start;
		if (at.target > function.start)
			first = MIN(first, at.target);
	}
	return first;
}

/* The better come first. */
enum rank {
	RANK_EMULATED,
	RANK_STEPPED,
	RANK_AFTER_PROLOGUE, /* where some debuggers stop, though not gdb in optimised code */
	RANK_LAST_RESORT,
	RANK_NONE,
};

static enum rank rank_of(const struct sites *sites, const struct instruction *at,
			 const struct debugger_stops *stops)
{
	if (!at->can_probe || (at->flow == FLOW_CALL && sites->keeps_off_calls))
		return RANK_NONE;
	if ((at->flow == FLOW_CALL && !at->emulated) || at->address == stops->after_landing_pad ||
	    at->address == stops->after_frame_setup || at->address == stops->entry)
		return RANK_LAST_RESORT;
	if (at->address == stops->after_prologue)
		return RANK_AFTER_PROLOGUE;
	return at->emulated ? RANK_EMULATED : RANK_STEPPED;
}

uint64_t sites_add_entry(struct sites *sites, const struct code_reader *code, struct span function,
			 union site_shape shape)
{
	const struct debugger_stops stops = debugger_stops_of(code, function.start);
	const uint64_t end = first_landing(code, function);
	struct place place = {
		.layout = LAYOUT_AT_ENTRY,
		.size = register_set(shape.size),
		.count = register_set(shape.count),
		.pointer = register_set(shape.pointer),
	};

	if (!code_decode(code, function.start, &place.at))
		return 0;

	struct place best = place;

	while (rank_of(sites, &best.at, &stops) != RANK_EMULATED && advance(code, &place) &&
	       place.at.address < end)
		if (rank_of(sites, &place.at, &stops) < rank_of(sites, &best.at, &stops))
			best = place;
	if (rank_of(sites, &best.at, &stops) == RANK_NONE)
		return 0;
	shape.size = any_register(best.size);
	shape.count = any_register(best.count);
	shape.pointer = any_register(best.pointer);
	sites_add(sites, code, &best.at, frame_layout_rule(best.layout), shape);
	return best.at.address;
}
