#include "user/gate/detour_plan.h"

#include "user/allocators/detect.h"
#include "user/base/memory.h"
#include "user/gate/padding.h"
#include "user/remote/refusal.h"

#include <string.h>

#define FLAG_LOOKAHEAD 32

/* The better come first. */
enum merit {
	MERIT_DIRECT,
	MERIT_DIRECT_PROBED, /* a uprobe there would hide calls from the gate */
	MERIT_TRAMPOLINE,
	MERIT_TRAMPOLINE_MISDESCRIBED, /* by the FDE of a function, which the gate has to amend */
	MERIT_NONE,
};

struct planner {
	struct code_reader code;
	const struct allocator_probes *allocator;
	const struct detours *planned;
};

/* What the steps so far have done to the registers. */
struct prologue_plan {
	uint32_t needed; /* read while they were as the caller left them */
	uint32_t written, pushed;
};

static uint32_t arguments_of(const struct entry *entry)
{
	return register_set(argument_register(entry->size)) |
	       register_set(argument_register(entry->count)) |
	       register_set(argument_register(entry->pointer));
}

/* False unless the step can be undone, so that doing it again has the same effect. */
static bool take_step(struct prologue_plan *prologue, const struct instruction *step,
		      const struct entry *entry)
{
	const uint32_t sp = REGISTER_BIT(REGISTER_SP);
	uint32_t writes = step->writes & ~sp;

	prologue->needed |= step->reads & ~prologue->written;
	prologue->written |= writes;
	prologue->pushed |= register_set(step->pushes);
	if (step->writes & sp && (step->sp_effect != SP_MOVED || step->sp_offset > 0))
		return false;
	return (step->only_computes || step->pushes) && step->pushes != REGISTER_SP &&
	       !(writes & (SCRATCH_REGISTERS | arguments_of(entry))) &&
	       !(step->reads & SCRATCH_REGISTERS) &&
	       !(writes & (prologue->needed | CALLEE_SAVED) & ~prologue->pushed);
}

static bool are_flags_unused(const struct code_reader *code, uint64_t address)
{
	struct instruction at;

	for (int i = 0; i < FLAG_LOOKAHEAD && code_decode(code, address, &at); i++) {
		if (at.tests_flags)
			return false;
		if (at.sets_all_flags || at.flow == FLOW_CALL || at.flow == FLOW_RETURN ||
		    at.flow == FLOW_JUMP_THROUGH)
			return true;
		if (at.flow != FLOW_ON && at.flow != FLOW_JUMP)
			return false;
		address = at.flow == FLOW_JUMP ? at.target : address + at.length;
	}
	return false;
}

/* The gate changes the flags. False if the site needs them, and they cannot be had again. */
static bool keep_flags(const struct code_reader *code, struct detour *detour)
{
	uint32_t written_since = 0;

	detour->comparison = -1;
	if (are_flags_unused(code, detour->steps[detour->site].address))
		return true;
	for (int i = (int)detour->site - 1; i >= 0; i--) {
		const struct instruction *step = &detour->steps[i];

		if (step->changes_flags) {
			detour->comparison = i;
			return !step->writes && !(step->reads & written_since);
		}
		written_since |= step->writes;
	}
	return true;
}

static bool has_site(const struct sites *sites, uint64_t file_offset)
{
	for (size_t i = 0; i < sites->count; i++)
		if (sites->all[i].file_offset == file_offset)
			return true;
	return false;
}

/* Other tools put their uprobes on the entry, and we have places of our own. */
static bool draws_probes(const struct planner *planner, const struct detour *detour)
{
	uint64_t offset = elf_file_offset(planner->code.elf, detour->steps[detour->site].address);

	return !detour->site || has_site(&planner->allocator->tuned, offset) ||
	       has_site(&planner->allocator->plain, offset);
}

static uint64_t first_free(const struct detours *planned, struct span padding)
{
	uint64_t free = padding.start;

	for (size_t i = 0; i < planned->count; i++)
		if (span_holds(padding, planned->all[i].trampoline))
			free = MAX(free, planned->all[i].trampoline + TRAMPOLINE_BYTES);
	return free;
}

/* Padding within a function is covered by that function's FDE, which may say anything of it. The
 * gate's amended copy is of no use to a static program that has registered the original. */
static enum merit merit_of_trampoline(const struct planner *planner, uint64_t trampoline,
				      uint64_t site)
{
	union rule stated = cfi_stated_rule(planner->code.cfi, trampoline);

	return !stated.word || stated.word == cfi_stated_rule(planner->code.cfi, site).word
		       ? MERIT_TRAMPOLINE
		       : MERIT_TRAMPOLINE_MISDESCRIBED;
}

/* Takes the nearest of the best that a short jump at the site reaches. */
static enum merit find_trampoline(const struct planner *planner, const struct surroundings *around,
				  struct detour *detour)
{
	uint64_t site = detour->steps[detour->site].address;
	enum merit best = MERIT_NONE;

	for (size_t i = 0; i < around->padding_count; i++) {
		struct span padding = around->paddings[i];
		uint64_t trampoline = first_free(planner->planned, padding);
		int distance = detour_distance_to(detour, trampoline);

		if (trampoline + TRAMPOLINE_BYTES > padding.end || distance < 0 ||
		    surroundings_land_in(around, padding))
			continue;

		enum merit merit = merit_of_trampoline(planner, trampoline, site);

		if (merit < best ||
		    (merit == best && distance < detour_distance_to(detour, detour->trampoline))) {
			best = merit;
			detour->trampoline = trampoline;
			detour->is_trampoline_in_fde =
				cfi_stated_rule(planner->code.cfi, trampoline).word;
		}
	}
	return best;
}

/* Completes a detour that has its steps and site. */
static enum merit try_site(const struct planner *planner, const struct surroundings *around,
			   struct detour *detour)
{
	bool probed = draws_probes(planner, detour);
	enum jump_fit fit = detour_fit_jump(detour, probed);

	if (!fit || !keep_flags(&planner->code, detour))
		return MERIT_NONE;
	if (fit == JUMP_TO_TRAMPOLINE)
		return find_trampoline(planner, around, detour);
	return probed ? MERIT_DIRECT_PROBED : MERIT_DIRECT;
}

/* glibc has hooks before 2.34. Its calloc and posix_memalign have work to do after a hook, so they
 * call it, where the others jump to it. */
static struct gated_entry describe(const struct allocator_function *function)
{
	const struct entry *entry = function->entry;

	return (struct gated_entry){
		.role = entry->role,
		.size = entry->size,
		.count = entry->count,
		.pointer = entry->pointer,
		.throws = !!(entry->flags & ENTRY_THROWS),
		.jumps_to_hook =
			function->has_hooks && !entry->count && entry->role != ENTRY_ALLOCATE_INTO,
	};
}

static bool plan_detour(const struct planner *planner, const struct allocator_function *function,
			struct detour *best)
{
	struct detour walked = { .name = function->entry->name, .entry = describe(function) };
	struct prologue_plan prologue = { 0 };
	struct surroundings around;
	enum merit best_merit = MERIT_NONE;
	uint64_t entry = function->span.start, next = entry;

	surroundings_read(&around, &planner->code, function->span);
	for (; walked.site < MAX_DETOUR_STEPS; walked.site++) {
		struct instruction *step = &walked.steps[walked.site];

		if (!around.is_decoded || next >= function->span.end ||
		    !code_decode(&planner->code, next, step) ||
		    surroundings_land_in(&around, (struct span){ entry + 1, next + 1 }))
			break;

		size_t length;

		memcpy(walked.code[walked.site], elf_file_code(planner->code.elf, next, &length),
		       step->length);

		struct detour tried = walked;
		enum merit merit = try_site(planner, &around, &tried);

		if (merit < best_merit) {
			best_merit = merit;
			*best = tried;
		}
		if (!take_step(&prologue, step, function->entry))
			break;
		next += step->length;
	}
	surroundings_deinit(&around);
	return best_merit != MERIT_NONE;
}

/* Beside an allocator that is linked in, an operator may be the program's. */
static bool may_be_own(const struct allocator_probes *allocator, const struct entry *entry)
{
	return !allocator->is_in_table || (!allocator->is_whole_file && entry->flags & ENTRY_EXTRA);
}

static struct error *plan_all(const struct planner *planner, const char *path,
			      struct detours *detours)
{
	const struct allocator_probes *allocator = planner->allocator;

	for (size_t i = 0; i < allocator->function_count; i++) {
		const struct allocator_function *function = &allocator->functions[i];
		struct detour detour;

		if (!plan_detour(planner, function, &detour))
			return refusal("%s in %s has no instruction that a jump can safely replace",
				       function->entry->name, path);
		detour.keeps_scratch = may_be_own(allocator, function->entry);
		*APPEND(detours->all, detours->count) = detour;
	}
	return NULL;
}

struct error *detours_plan(struct module *module, struct detours *detours)
{
	const struct allocator_probes *allocator = module_allocator(module);

	*detours = (struct detours){ 0 };

	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct planner planner = { { elf, cfi_open(module->fd) }, allocator, detours };
	struct error *error = plan_all(&planner, module->name.path, detours);

	cfi_close(planner.code.cfi);
	return error;
}
