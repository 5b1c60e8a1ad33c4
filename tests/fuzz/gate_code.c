/* An allocator's machine code, on its way to a gate. */
#include "fuzz.h"

#include "user/gate/file.h"

#define CODE_AT 128

static int as_elf_file(const uint8_t *data, size_t size)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr code;
	} headers = {
		{ .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		  .e_machine = EM_X86_64,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1 },
		{ .p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = CODE_AT + size },
	};
	int fd = as_file((const uint8_t *)&headers, sizeof(headers));

	require(pwrite(fd, data, size, CODE_AT) == (ssize_t)size);
	return fd;
}

static void check_patches(const struct gate_header *gate, const struct detour *detour,
			  uint64_t bias)
{
	const struct patch *jump = &patches_of(gate)[gate->patch_count - 1];
	const struct instruction *site = &detour->steps[detour->site];

	require(jump->address == bias + site->address && jump->length <= site->length);
	require(!detour->hop || detour->hop >= site->address + site->length ||
		detour->hop + NEAR_JUMP_BYTES <= detour->steps->address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3)
		return 0;

	SCOPED_FD int fd = as_elf_file(data + 3, size - 3);
	struct allocator_function function = {
		.entry = &entries[data[0] % entry_count],
		.span = { CODE_AT + 2 * data[1], CODE_AT + 2 * data[1] + data[2] },
	};
	struct landmarks landmarks = {
		.allocator = { .functions = &function,
			       .function_count = 1,
			       .is_in_table = data[0] < 128 },
	};
	struct module module = { .name.path = "", .fd = fd, .landmarks = &landmarks };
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
