#include "user/ingest/memory_sources.h"

#include "user/allocators/detect.h"

#include <string.h>

static struct fingerprint fingerprint_of(const struct sources *sources, const struct module *module)
{
	__auto_type slot = &sources->fingerprints->slots[module->identity % KEPT_FINGERPRINTS];

	if (slot->identity != module->identity) {
		slot->identity = module->identity;
		slot->print = fingerprint_read(module->name.generated ? -1 : module->fd);
	}
	return slot->print;
}

/* NULL for a runtime's frame, for one that is only an address, and for one that naming has given a
 * spare index, as it is in folded code. */
static struct module *module_of(const struct sources *sources, uint64_t frame)
{
	if (frame_tag(frame) != FRAME_MODULE ||
	    frame_module(frame) >= MAX_MODULES - SPARE_MODULE_INDEXES)
		return NULL;
	return modules_at(sources->modules, frame_module(frame));
}

/* The mappings of a C library's allocator are always recognised, by their stacks or their heads. */
static bool has_other_allocator(struct module *module)
{
	const char *name = module_allocator(module)->name;

	for (size_t i = 0; name && i < allocator_count; i++)
		if (allocators[i].is_c_library && !strcmp(name, allocators[i].name))
			return false;
	return name;
}

static struct memory_source source_in(const struct sources *sources, struct module *module)
{
	struct fingerprint print = fingerprint_of(sources, module);
	const char *path = module->name.path;

	if (print.runtime)
		return (struct memory_source){ SOURCE_RUNTIME, print.runtime->name, path };
	if ((print.allocator || print.is_rust) && has_other_allocator(module))
		return (struct memory_source){ SOURCE_PROBED, print.allocator, path };
	if (print.allocator)
		return (struct memory_source){ SOURCE_HIDDEN, print.allocator, path };
	if (print.is_stripped || print.is_rust)
		return (struct memory_source){ SOURCE_OPAQUE, NULL, path };
	return (struct memory_source){ .kind = SOURCE_PROGRAM };
}

static void search_module(struct sources *sources, struct module *module)
{
	if (!module || sources->runtime.path)
		return;

	struct memory_source source = source_in(sources, module);

	if (source.kind == SOURCE_RUNTIME)
		sources->runtime = source;
	else if (source.kind == SOURCE_HIDDEN)
		sources->hidden = source;
	else if (has_other_allocator(module))
		sources->probed = (struct memory_source){ SOURCE_PROBED_OLDER, NULL, NULL };
}

static void search_image(struct sources *sources)
{
	const struct image_snapshot *image = sources->image;

	if (sources->is_searched)
		return;
	sources->is_searched = true;
	search_module(sources, module_of(sources, image->facts.program));
	for (size_t i = 0; i < sources->mapped_count; i++)
		search_module(sources, sources->mapped[i]);
	if (sources->mapped_count)
		return;

	SCOPED bool *seen = NEW_ARRAY(bool, MAX_MODULES);

	for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
		for_each_row(row, &image->views[view]) {
			for_each_frame(at, row->trace) {
				struct module *module = module_of(sources, at.frame);

				if (module && !seen[module->index]) {
					seen[module->index] = true;
					search_module(sources, module);
				}
			}
		}
	}
}

/* Memory without a stack goes to the likeliest of the image's files. */
static struct memory_source source_of_older(struct sources *sources)
{
	struct module *program = module_of(sources, sources->image->facts.program);
	struct memory_source own = program ? source_in(sources, program)
					   : (struct memory_source){ .kind = SOURCE_PROGRAM };

	/* An allocator's entries can be inlined only into the file that it is in. */
	if (own.kind == SOURCE_HIDDEN || own.kind == SOURCE_PROBED)
		return own;
	search_image(sources);
	if (sources->runtime.path)
		return sources->runtime;
	if (sources->hidden.path)
		return sources->hidden;
	return sources->probed.kind == SOURCE_PROBED_OLDER ? sources->probed : own;
}

/* The innermost frames are those of a C library's mmap, or of tcmalloc's wrapper around it. */
static struct module *mapper_of(const struct sources *sources, const struct trace *trace)
{
	const struct module *program = module_of(sources, sources->image->facts.program);

	for_each_frame(at, trace) {
		struct module *module = module_of(sources, at.frame);

		if (module && (module == program || !module_allocator(module)->name))
			return module;
	}
	return NULL;
}

struct memory_source sources_find(void *context, const struct trace *trace)
{
	struct sources *sources = context;
	struct module *mapper = mapper_of(sources, trace);

	if (!mapper)
		return source_of_older(sources);

	struct memory_source source = source_in(sources, mapper);

	/* A runtime's libraries map memory for it, and are mostly stripped. */
	if (source.kind == SOURCE_OPAQUE)
		search_image(sources);
	return source.kind == SOURCE_OPAQUE && sources->runtime.path ? sources->runtime : source;
}

const struct pool_kind *sources_find_pool(const struct sources *sources, const struct trace *trace)
{
	struct module *mapper = mapper_of(sources, trace);

	if (!mapper)
		return NULL;
	return source_in(sources, mapper).kind == SOURCE_HIDDEN
		       ? hidden_pool
		       : fingerprint_of(sources, mapper).runtime;
}

bool sources_have_allocator(const struct sources *sources)
{
	struct module *program = module_of(sources, sources->image->facts.program);

	for (size_t i = 0; i < sources->mapped_count; i++)
		if (module_allocator(sources->mapped[i])->name)
			return true;
	return program && module_allocator(program)->name;
}
