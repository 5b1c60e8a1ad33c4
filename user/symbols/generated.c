#include "user/symbols/generated.h"

#include "user/base/hash_table.h"
#include "user/runtimes/table.h"

/* The frames of one image that are in generated code. Their names are not kept, only hashed. */
struct copies {
	const struct module *module;
	HASH_MAP(uint64_t) functions; /* for each frame, the hash of its name; or 0 */
	uint64_t *addresses;
	bool has_names;
};

void generated_lookup(struct helper *helper, size_t helper_memory, const struct module *module,
		      struct lookup lookup)
{
	lookup.debug_fd = lookup.shared_fd = -1;
	for (size_t i = 0; runtime_table[i]; i++) {
		SCOPED_FD int symbols = runtime_table[i]->open_symbols
						? runtime_table[i]->open_symbols(module)
						: -1;

		lookup.module_fd = symbols;
		if (symbols >= 0)
			helper_run(helper, JOB_RUNTIME + i, helper_memory, &lookup);
	}
}

static void find_copies(struct copies *copies, const struct modules *modules,
			const struct trace *trace)
{
	for_each_frame(at, trace) {
		if (frame_tag(at.frame) != FRAME_MODULE)
			continue;

		const struct module *module = modules_at(modules, frame_module(at.frame));

		if (module->name.generated && !copies->module)
			copies->module = module;
		if (module == copies->module)
			MAP_ADD(&copies->functions, at.frame);
	}
}

static void take_name(void *context, size_t index, const struct source *sources, size_t count)
{
	struct copies *copies = context;
	uint64_t frame = frame_in_module(copies->module->index, copies->addresses[index]);

	*MAP_ADD(&copies->functions, frame) = hash_add_text(0, sources->function ?: "");
	copies->has_names = true;
}

static void name_copies(struct copies *copies, struct helper *helper, size_t helper_memory)
{
	uint32_t count = copies->functions.table.count;

	copies->addresses = NEW_ARRAY(uint64_t, count);
	for (uint32_t i = 0; i < count; i++)
		copies->addresses[i] = frame_offset(copies->functions.table.keys[i]);
	lookup_sort(copies->addresses, count);
	generated_lookup(helper, helper_memory, copies->module,
			 (struct lookup){ .addresses = copies->addresses,
					  .count = count,
					  .answer = take_name,
					  .context = copies });
}

/* The same for traces that are to be one row. */
static uint64_t key_of(struct copies *copies, const struct trace *trace)
{
	uint64_t key = trace ? hash_add_text(hash_add(0, trace->end), trace->thread) : 0;

	for_each_frame(at, trace) {
		const uint64_t *name = MAP_FIND(&copies->functions, at.frame);

		key = hash_add(key, name && *name ? *name : at.frame);
	}
	return key;
}

/* The row takes its id from the lowest stack, mostly the oldest, so that the id seldom changes. */
static void absorb(struct row *sum, struct row *part)
{
	row_add(sum, part);
	sum->block_count += part->block_count;
	if (part->stack < sum->stack) {
		struct trace *replaced = sum->trace;

		sum->stack = part->stack;
		sum->trace = part->trace;
		part->trace = replaced;
	}
	row_deinit(part);
}

/* Blocks refer to their rows by index, and regions by stack. */
static void merge_view(struct copies *copies, struct image_snapshot *image, enum view_kind kind)
{
	struct view_snapshot *view = &image->views[kind];
	SCOPED uint32_t *moved_to = NEW_ARRAY(uint32_t, view->row_count);
	struct hash_table keys = { 0 }, stacks = { 0 };

	for (size_t i = 0; i < view->row_count; i++) {
		uint32_t kept = keys.count;

		hash_table_add(&stacks, view->rows[i].stack);
		moved_to[i] = hash_table_add(&keys, key_of(copies, view->rows[i].trace));
		if (moved_to[i] == kept)
			view->rows[kept] = view->rows[i];
		else
			absorb(&view->rows[moved_to[i]], &view->rows[i]);
	}
	view->row_count = keys.count;
	for (size_t i = 0; kind == VIEW_HEAP && i < image->listed_count; i++)
		image->listed[i].row = moved_to[image->listed[i].row];
	for (size_t i = 0; kind == VIEW_PAGES && i < image->region_count; i++) {
		struct region *region = &image->regions[i];

		if (hash_table_has(&stacks, region->stack))
			region->stack =
				view->rows[moved_to[hash_table_add(&stacks, region->stack)]].stack;
	}
	hash_table_clear(&keys);
	hash_table_clear(&stacks);
}

void generated_merge_rows(struct helper *helper, size_t helper_memory,
			  const struct modules *modules, struct image_snapshot *image)
{
	struct copies copies = { 0 };

	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		for_each_row(row, &image->views[view])
			find_copies(&copies, modules, row->trace);
	if (copies.module)
		name_copies(&copies, helper, helper_memory);
	for (enum view_kind view = 0; copies.has_names && view < VIEW_COUNT; view++)
		merge_view(&copies, image, view);
	hash_table_clear(&copies.functions.table);
	free(copies.addresses);
}
