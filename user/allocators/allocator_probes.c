#include "user/allocators/allocator_probes.h"

#include <stdlib.h>

void allocator_probes_deinit(struct allocator_probes *probes)
{
	free(probes->name);
	free(probes->code.all);
	free(probes->entry_code.all);
	free(probes->shared_calls.all);
	for (size_t i = 0; i < probes->tail_call_count; i++)
		free(probes->tail_calls[i].name);
	free(probes->tail_calls);
	free(probes->functions);
	free(probes->rust_entries);
	unknown_entries_deinit(&probes->unknown);
	free(probes->untraced.all);
	free(probes->tuned.all);
	free(probes->plain.all);
}

bool allocator_holds(const struct allocator_probes *probes, uint64_t address, size_t run)
{
	/* tcmalloc wraps the program's own mmap calls too, in fewer frames than this. */
	const size_t own_call_frames = 3;

	return probes->is_whole_file ? run >= own_call_frames : spans_hold(&probes->code, address);
}
