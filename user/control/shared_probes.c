/* Probes that every process takes, for --all. A hit visits every link on its instruction, so a link
 * for each of a thousand processes would cost forty times as much.
 *
 * Each container shows a file of its image as a file of its own, but the kernel probes what lies
 * under them all. So copies of a file are kept together, and none is probed twice. */
#include "user/control/guard_client.h"
#include "user/control/hooks.h"

#include <string.h>
#include <sys/mman.h>

#define BREAKPOINT 0xcc

static bool are_copies(const struct module *left, const struct module *right)
{
	return left->status.st_size == right->status.st_size &&
	       !strcmp(left->name.build_id ?: "", right->name.build_id ?: "");
}

/* We are a process like any other, so a mapping of our own gets the breakpoint. */
static bool has_breakpoint(const struct module *module, uint64_t offset)
{
	uint8_t *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE, module->fd,
			     (off_t)(offset - offset % PAGE_BYTES));
	bool found = page != MAP_FAILED && page[offset % PAGE_BYTES] == BREAKPOINT;

	if (page != MAP_FAILED)
		munmap(page, PAGE_BYTES);
	return found;
}

static struct probed_copies *copies_of(struct tracer *tracer, struct module *module)
{
	for (size_t i = 0; i < tracer->everywhere_count; i++)
		if (are_copies(tracer->everywhere[i].module, module))
			return &tracer->everywhere[i];

	struct probed_copies *copies = APPEND(tracer->everywhere, tracer->everywhere_count);

	*copies = (struct probed_copies){ .module = module };
	return copies;
}

struct error *everywhere_probe(struct tracer *tracer, struct module *module,
			       const struct sites *sites)
{
	struct probed_copies *copies = copies_of(tracer, module);
	struct links links = { 0 };

	if (!sites->count ||
	    (copies->links.count && has_breakpoint(module, sites->all->file_offset)))
		return NULL;

	pid_t rewriter = hooks_find_rewriter(module, sites);

	if (rewriter) {
		guarding_stop_sharing(tracer, rewriter);
		return NULL;
	}

	struct error *error = capture_probe(tracer->capture, tracer->anchor_of_all, module->fd,
					    sites->all, sites->count, &links);

	if (error)
		links_close(&links);
	links_take(&copies->links, &links);
	return error;
}

bool everywhere_is_probed(const struct tracer *tracer, const struct module *module)
{
	for (size_t i = 0; i < tracer->everywhere_count; i++)
		if (are_copies(tracer->everywhere[i].module, module))
			return tracer->everywhere[i].links.count;
	return false;
}

static bool is_in_use(const struct tracer *tracer, const struct probed_copies *copies)
{
	for (size_t i = 0; i < tracer->attached_count; i++)
		for (size_t tried = 0; tried < tracer->attached[i]->tried_count; tried++)
			if (are_copies(tracer->attached[i]->tried[tried].module, copies->module))
				return true;
	return false;
}

void everywhere_take_unused(struct tracer *tracer, struct links *links)
{
	size_t kept = 0;

	for (size_t i = 0; i < tracer->everywhere_count; i++) {
		if (is_in_use(tracer, &tracer->everywhere[i]))
			tracer->everywhere[kept++] = tracer->everywhere[i];
		else
			links_take(links, &tracer->everywhere[i].links);
	}
	tracer->everywhere_count = kept;
}
