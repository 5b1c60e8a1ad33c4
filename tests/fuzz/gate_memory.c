/* What the gate reads from a target: the header of an earlier gate, and a seccomp filter. */
#include "fuzz.h"

#include "user/gate/gate_list.h"
#include "user/remote/seccomp.h"

/* A file stands in for the target's memory. */
static void as_gate(const uint8_t *data, size_t size)
{
	SCOPED_MEMORY struct memory *memory = memory_of_file(as_file(data, size));
	SCOPED uint64_t *sites = NULL;
	struct gate_list list = { .gates[0].has_allocator = true };

	require(memory_write(memory, 0, GATE_NAME, sizeof(GATE_NAME)));
	list.gates[0].header = gate_header_read(memory, 0);
	if (!list.gates[0].header)
		return;
	list.count = 1;
	gate_list_explains(&list, memory, 0, data, size, 0);
	require(gate_list_find_patches(&list, memory, PATCHES_AT_SITES, &sites) <= MAX_PATCHES);
	require(patches_remove(memory, list.gates[0].header, PATCHES_AT_SITES));
	gate_list_clear(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED void *filter = as_text(data, size);

	filter_allows(filter, size / sizeof(struct sock_filter),
		      &(struct system_call){ .number = 9, .unknown = 1 });
	as_gate(data, size);
	return 0;
}
