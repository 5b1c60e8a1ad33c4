/* An allocator's machine code, on its way to a gate. */
#include "gate_elf.h"

#include "user/allocators/detect.h"
#include "user/allocators/table.h"
#include "user/gate/file.h"

#define CODE_AT 128

static void check_patches(const struct gate_header *gate, const struct detour *detour,
			  uint64_t bias)
{
	const struct patch *jump = &patches_of(gate)[gate->patch_count - 1];
	const struct instruction *site = &detour->steps[detour->site];

	require(jump->address == bias + site->address && jump->length <= site->length);
	require(!detour->trampoline || detour->trampoline >= site->address + site->length ||
		detour->trampoline + TRAMPOLINE_BYTES <= detour->steps->address);
}

static const struct entry *entry_numbered(size_t number)
{
	for (;;)
		for_each_entry(entry)
			if (!number--)
				return entry;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3)
		return 0;

	SCOPED_FD int fd = as_elf_file(data + 3, size - 3, CODE_AT);
	struct allocator_function function = {
		.entry = entry_numbered(data[0]),
		.span = { CODE_AT + 2 * data[1], CODE_AT + 2 * data[1] + data[2] },
	};
	struct allocator_probes probes = { .functions = &function,
					   .function_count = 1,
					   .is_in_table = data[0] < 128 };
	struct module module = { .name.path = "", .fd = fd, .allocator = &probes };
	const struct placement placement = { .address = 8 * GIB, .state = GIB, .bias = 9 * GIB };
	SCOPED_ELF Elf *elf = elf_file_open(fd);
	struct detours detours;

	error_destroy(detours_plan(&module, &detours));

	SCOPED struct gate_header *gate = gate_file_build(elf, &detours, &placement).header;

	if (gate)
		check_patches(gate, detours.all, placement.bias);
	free(detours.all);
	return 0;
}
