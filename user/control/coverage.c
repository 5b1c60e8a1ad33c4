#include "user/control/coverage.h"

#include "user/allocators/detect.h"

static const struct unknown_entry *unknown_entry_in_use(const struct attached *attached,
							const struct unknown_entries *unknown)
{
	const struct unknown_entry *used = NULL;

	for (size_t i = 0; i < unknown->count; i++)
		if (unknown->all[i].has_callers)
			return &unknown->all[i];
	for (size_t i = 0; i < attached->mapped_count && !used; i++)
		used = unknown_entry_imported(unknown, attached->mapped[i].module->fd);
	return used;
}

struct error *coverage_gap(const struct attached *attached, struct module *module)
{
	const struct allocator_probes *allocator = module_allocator(module);
	const struct unknown_entry *unknown = unknown_entry_in_use(attached, &allocator->unknown);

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
	if (allocator->unprobed && !attached->heap.gated)
		return error_new(
			"Its blocks are counted only if it gets them from another entry.",
			"%s in %s is not traced, as the places where it returns cannot be found",
			allocator->unprobed, module->name.path);
	return NULL;
}
