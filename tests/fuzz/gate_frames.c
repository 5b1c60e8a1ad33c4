/* An allocator's call frame information, on its way to being copied into a gate. */
#include "gate_elf.h"

#include "user/binary/elf_file.h"
#include "user/gate/fde_copy.h"

#define RECORDS_AT 128

/* The first two bytes say where among the rest the FDE is. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;

	SCOPED_FD int fd = as_elf_file(data + 2, size - 2, RECORDS_AT);
	SCOPED_ELF Elf *elf = elf_file_open(fd);
	const struct placed_row trampolines[] = { { GIB + 8, { .depth = 8 } },
						  { .address = GIB + 40 } };
	struct assembler out = { .base = GIB / 2 };
	uint64_t copy = fde_copy(&out, elf, GIB, GIB + RECORDS_AT + data[0] + (data[1] << 8), GIB,
				 trampolines, ARRAY_SIZE(trampolines));
	uint32_t length;

	if (copy) {
		memcpy(&length, out.bytes + (copy - out.base), sizeof(length));
		require(copy + sizeof(length) + length == assembler_here(&out));
	}
	free(out.bytes);
	return 0;
}
