#include "user/guard/debuggers.h"

#include "user/capture/uprobes.h"

struct debugged_site {
	struct process process;
	uint64_t address;
	struct links links;
};

static void keep_site(struct debugged *debugged, const struct process *process,
		      const struct mapping *mapping, uint64_t address)
{
	for (size_t i = 0; i < debugged->count; i++)
		if (debugged->sites[i].process.pid == process->pid &&
		    debugged->sites[i].address == address)
			return;

	SCOPED_FD int file = mapping_open(process, mapping);
	SCOPED_FD int program = uprobes_load_empty(BACKEND_PERF);
	const struct probe_site site = { .file_offset =
						 mapping->file_offset + address - mapping->start };
	const struct uprobe_request request = { BACKEND_PERF,
						{ [STAGE_ENTER] = program },
						process_live_thread(process),
						file,
						&site,
						1 };
	struct debugged_site *kept = APPEND(debugged->sites, debugged->count);

	*kept = (struct debugged_site){ process_duplicate(process), address, { 0 } };
	error_destroy(uprobes_attach(&request, &kept->links));
}

void debugged_keep(struct debugged *debugged, const struct repair *repair, struct span span)
{
	pthread_mutex_lock(&debugged->lock);
	for_each_mapping(mapping, &repair->process) {
		SCOPED uint64_t *sites = NULL;
		size_t count = process_tree_find_uprobes(repair->tree, mapping, span, &sites);

		for (size_t i = 0; i < count; i++)
			keep_site(debugged, &repair->process, mapping, sites[i]);
	}
	pthread_mutex_unlock(&debugged->lock);
}

bool debugged_review(struct debugged *debugged)
{
	struct links unneeded = { 0 };

	pthread_mutex_lock(&debugged->lock);
	for (size_t i = debugged->count; i--;) {
		struct debugged_site *site = &debugged->sites[i];

		if (process_thread_status(&site->process).tracer)
			continue;
		links_take(&unneeded, &site->links);
		process_close(&site->process);
		*site = debugged->sites[--debugged->count];
	}

	bool has_more = debugged->count;

	pthread_mutex_unlock(&debugged->lock);
	links_close(&unneeded);
	return has_more;
}
