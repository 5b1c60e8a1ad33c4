#include "user/gate/free_space.h"

#include "bpf/abi/records.h"
#include "user/arch/gate_abi.h"
#include "user/process/maps.h"

#include <string.h>

#define LOWEST_ADDRESS MIB
#define ATTEMPT_STRIDE (64 * MIB)

struct gap_search {
	struct span reach;
	uint64_t code, size, margin;
	uint64_t last_end;
	bool after_heap;
	uint64_t below, above; /* the farthest place below the code, and the nearest above */
};

/* The break grows up from the start of its gap, and the stack down from the end of its own. */
static void match_gap(void *context, const struct mapping *mapping)
{
	struct gap_search *search = context;
	uint64_t start = MAX(search->last_end, search->reach.start);
	uint64_t end = MIN(mapping->start, search->reach.end);

	if (start + search->size <= end && !(search->after_heap && start == search->last_end)) {
		if (end <= search->code && !search->below)
			search->below = start + MIN(search->margin, end - start - search->size);
		else if (end > search->code && !search->above && start == search->last_end)
			search->above = start;
	}
	search->last_end = mapping->end;
	search->after_heap = !strcmp(mapping->path, "[heap]");
}

uint64_t free_space_near(const struct process *process, const struct mapped_module *near,
			 size_t size, unsigned attempt)
{
	uint64_t code = (near->bias + near->module->segments->address) & -PAGE_BYTES;
	uint64_t end = roundup(code + near->module->segments->size, PAGE_BYTES);
	/* A copy of the module's jumps misses the gate by as much as the copy has moved. Far from
	 * all other code that is a fault, which the guard can undo. */
	struct gap_search search = {
		.reach = { MAX(end - MIN(end, GATE_REACH), LOWEST_ADDRESS), code + GATE_REACH },
		.code = code,
		.size = roundup(size, PAGE_BYTES),
		.margin = attempt * ATTEMPT_STRIDE,
	};

	maps_visit(process, match_gap, &search);
	return search.below ?: search.above;
}

uint64_t free_space_after_code(struct memory *memory, const struct mapped_module *mapped,
			       size_t size)
{
	const struct module *module = mapped->module;
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	uint64_t start = module->segments->address + module->segments->size;
	uint64_t end = roundup(start, PAGE_BYTES);
	uint8_t in_file[PAGE_BYTES] = { 0 }, in_memory[PAGE_BYTES];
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

static void match_vdso(void *end, const struct mapping *mapping)
{
	if (mapping->executable && !strcmp(mapping->path, "[vdso]"))
		*(uint64_t *)end = mapping->end;
}

uint64_t free_space_after_vdso(const struct process *process, struct memory *memory, size_t size)
{
	static const uint8_t zeros[PAGE_BYTES];
	uint8_t bytes[PAGE_BYTES];
	uint64_t end = 0;

	maps_visit(process, match_vdso, &end);
	return end && memory_read(memory, end - size, bytes, size) && !memcmp(bytes, zeros, size)
		       ? end - size
		       : 0;
}
