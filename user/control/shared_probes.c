#include "user/control/shared_probes.h"

#include "user/control/hooks.h"

#include <string.h>
#include <sys/mman.h>

struct shared_file *shared_probes_find(const struct shared_probes *probes,
				       const struct module *module)
{
	for (size_t i = 0; i < probes->count; i++) {
		const struct module *known = probes->files[i].module;

		if (known->status.st_size == module->status.st_size &&
		    !strcmp(known->name.build_id ?: "", module->name.build_id ?: ""))
			return &probes->files[i];
	}
	return NULL;
}

/* We are a process like any other, so a mapping of our own gets the breakpoint. */
static bool has_breakpoint(const struct module *module, uint64_t offset)
{
	uint8_t *page = mmap(NULL, page_bytes(), PROT_READ, MAP_PRIVATE, module->fd,
			     (off_t)(offset - offset % page_bytes()));
	bool found = page != MAP_FAILED && page[offset % page_bytes()] == BREAKPOINT;

	if (page != MAP_FAILED)
		munmap(page, page_bytes());
	return found;
}

struct error *shared_probes_place(struct shared_probes *probes, struct capture *capture,
				  struct module *module, const struct sites *sites, pid_t *rewriter)
{
	struct shared_file *file = shared_probes_find(probes, module);
	struct links links = { 0 };

	if (!file)
		*(file = APPEND(probes->files, probes->count)) =
			(struct shared_file){ .module = module };
	if (!sites->count || (file->links.count && has_breakpoint(module, sites->all->file_offset)))
		return NULL;
	*rewriter = hooks_find_rewriter(module, sites);
	if (*rewriter)
		return NULL;

	struct error *error = capture_probe(capture, probes->anchor, module->fd, sites->all,
					    sites->count, &links);

	if (error)
		links_close(&links);
	links_take(&file->links, &links);
	return error;
}
