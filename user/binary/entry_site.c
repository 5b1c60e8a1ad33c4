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

/* A store could be the release itself, after which another thread may have the block. */
static bool may_run_unseen(const struct instruction *instruction, union site_shape shape)
{
	uint32_t needed = REGISTER_BIT(shape.size) | REGISTER_BIT(shape.count) |
			  REGISTER_BIT(shape.pointer) |
			  (shape.role == ENTRY_RELEASE ? 0 : REGISTER_BIT(REGISTER_SP));

	return instruction->flow == FLOW_ON && !instruction->stores &&
	       !(instruction->writes & needed);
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
	uint64_t site = function.start;
	struct instruction at = { 0 };

	while (code_decode(code, site, &at) && !at.emulated && may_run_unseen(&at, shape) &&
	       site + at.length < function.end)
		site += at.length;
	shape.stepped =
		!at.emulated || (site > function.start && may_loop_to(code, function, site));
	shape.cfa_offset = sizeof(uint64_t);
	sites_add(sites, code, shape.stepped ? function.start : site, shape);
}
