#include "user/gate/free_space.h"

#include "user/arch/gate_abi.h"

#include <string.h>

#define LOWEST_ADDRESS MIB
#define ATTEMPT_STRIDE (64 * MIB)

uint64_t free_space_near(const struct process *process, const struct mapped_module *near,
			 size_t size, unsigned attempt)
{
	uint64_t code = (near->bias + near->module->segments->address) & -page_bytes();
	uint64_t code_end = roundup(code + near->module->segments->size, page_bytes());
	/* A copy of the module's jumps misses the gate by as much as the copy has moved. Far from
	 * all other code that is a fault, which the guard can undo. */
	struct span reach = { MAX(code_end - MIN(code_end, GATE_REACH), LOWEST_ADDRESS),
			      code + GATE_REACH };
	uint64_t bytes = roundup(size, page_bytes()), last_end = 0;
	bool is_after_heap = false;

	/* The first place that fits is the farthest below the code, or else the nearest above. The
	 * break grows up from the start of its gap, and the stack down from the end of its own. */
	for_each_mapping(mapping, process) {
		uint64_t start = MAX(last_end, reach.start), end = MIN(mapping->start, reach.end);

		if (start + bytes <= end && !(is_after_heap && start == last_end)) {
			if (end <= code)
				return start + MIN(attempt * ATTEMPT_STRIDE, end - start - bytes);
			if (start == last_end)
				return start;
		}
		last_end = mapping->end;
		is_after_heap = !strcmp(mapping->path, "[heap]");
	}
	return 0;
}

uint64_t free_space_after_code(struct memory *memory, const struct mapped_module *mapped,
			       size_t size)
{
	const struct module *module = mapped->module;
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	uint64_t start = module->segments->address + module->segments->size;
	uint64_t end = roundup(start, page_bytes());
	SCOPED uint8_t *in_file = xcalloc(1, page_bytes()), *in_memory = xmalloc(page_bytes());
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_vaddr < end &&
		    segment.p_vaddr + segment.p_memsz > start)
			return 0;
	if (!elf || !memory_read(memory, mapped->bias + start, in_memory, end - start) ||
	    pread(module->fd, in_file, end - start,
		  (off_t)(module->segments->file_offset + module->segments->size)) < 0)
		return 0;
	/* What is there may be the stub of an allocbpf that was killed, with a thread still in it.
	 */
	for (size_t at = 0; at + size <= end - start; at += size)
		if (!memcmp(in_file + at, in_memory + at, size))
			return mapped->bias + start + at;
	return 0;
}

uint64_t free_space_after_vdso(const struct process *process, struct memory *memory, size_t size)
{
	SCOPED uint8_t *zeros = xcalloc(1, size), *bytes = xmalloc(size);
	uint64_t end = 0;

	for_each_mapping(mapping, process)
		if (mapping->executable && !strcmp(mapping->path, "[vdso]"))
			end = mapping->end;
	return end && memory_read(memory, end - size, bytes, size) && !memcmp(bytes, zeros, size)
		       ? end - size
		       : 0;
}
