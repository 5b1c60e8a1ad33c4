/* The site at the start of a function. */
#include "user/base/memory.h"
#include "user/binary/sites.h"

void sites_add(struct sites *sites, const struct code_reader *code, uint64_t address,
	       union site_shape shape)
{
	uint64_t file_offset = elf_file_offset(code->elf, address);

	for (size_t i = 0; i < sites->count; i++)
		if (sites->all[i].file_offset == file_offset &&
		    (sites->all[i].shape.kind == SITE_RESULT) == (shape.kind == SITE_RESULT))
			return;
	if (file_offset)
		*APPEND(sites->all, sites->count) = (struct probe_site){ file_offset, shape };
}

/* The arguments that a site needs, and the registers that each is in. */
struct arguments {
	uint32_t size, count, pointer;
};

/* False if the instruction loses the value. One that is not needed is in no register. */
static bool follow(uint32_t *holders, const struct instruction *at)
{
	bool needed = *holders;

	*holders = registers_across(at, *holders, at->copy_from, at->copy_to);
	return *holders || !needed;
}

/* A store could be the release itself, after which another thread may have the block. */
static bool may_run_unseen(const struct instruction *at, enum entry_role role, struct arguments *in)
{
	return at->flow == FLOW_ON && !at->stores &&
	       (role == ENTRY_RELEASE || at->sp_effect == SP_KEPT) && follow(&in->size, at) &&
	       follow(&in->count, at) && follow(&in->pointer, at);
}

/* Whether a branch may land after the entry and no later than SITE. */
static bool may_loop_to(const struct code_reader *code, struct span function, uint64_t site)
{
	struct instruction at;

	for (uint64_t address = function.start; address < function.end; address += at.length)
		if (!code_decode(code, address, &at) ||
		    (at.target > function.start && at.target <= site))
			return true;
	return false;
}

void sites_add_entry(struct sites *sites, const struct code_reader *code, struct span function,
		     union site_shape shape)
{
	struct arguments in = { register_set(shape.size), register_set(shape.count),
				register_set(shape.pointer) };
	uint64_t site = function.start;
	struct instruction at = { 0 };

	while (code_decode(code, site, &at) && !at.emulated &&
	       may_run_unseen(&at, shape.role, &in) && site + at.length < function.end)
		site += at.length;
	shape.stepped =
		!at.emulated || (site > function.start && may_loop_to(code, function, site));
	shape.cfa_offset = sizeof(uint64_t);
	if (!shape.stepped) {
		shape.size = any_register(in.size);
		shape.count = any_register(in.count);
		shape.pointer = any_register(in.pointer);
	}
	sites_add(sites, code, shape.stepped ? function.start : site, shape);
}
