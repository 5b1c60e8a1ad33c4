#include "user/control/coverage.h"

static const struct unknown_entry *unknown_entry_in_use(const struct target *target,
							const struct unknown_entries *unknown)
{
	const struct unknown_entry *used = NULL;

	for (size_t i = 0; i < unknown->count; i++)
		if (unknown->all[i].has_callers)
			return &unknown->all[i];
	for (size_t i = 0; i < target->code.count && !used; i++)
		used = unknown_entry_imported(unknown, target->code.modules[i].module->fd);
	return used;
}

struct error *coverage_gap(const struct target *target, struct module *module)
{
	const struct allocator_probes *allocator = module_allocator(module);
	const struct unknown_entry *unknown = unknown_entry_in_use(target, &allocator->unknown);

	if (allocator->is_inlined)
		return error_new("The pages view shows its memory. To trace its blocks, build its "
				 "functions so that they are never inlined.",
				 "the allocator in %s is inlined into its callers, where it cannot "
				 "be traced",
				 module->name.path);
	if (unknown)
		return error_new(
			"Blocks that are allocated or released through it are missed.",
			"%s in %s seems to be an entry of the allocator, and cannot be traced",
			unknown->name, module->name.path);
	if (allocator->unprobed && !target->heap.gated)
		return error_new(
			"Its blocks are counted only if it gets them from another entry.",
			"%s in %s is not traced, as the places where it returns cannot be found",
			allocator->unprobed, module->name.path);
	return NULL;
}
