#include "user/remote/moved_code.h"

#include "user/remote/memory.h"

#include <string.h>
#include <sys/mman.h>

/* Code is compared in blocks, of which an eighth may differ. */
#define BLOCK_BYTES 64
#define SAMPLED_BLOCKS 32

#define NEEDLE_BYTES 24
#define MAX_NEEDLE_HITS 64
#define SHORTEST_COPY (2 * BLOCK_BYTES)

/* A segment of a file, and where a process is thought to have a copy of it. */
struct comparison {
	struct memory *memory;
	const uint8_t *code;
	uint64_t address; /* of its first byte, in the process */
};

static bool are_alike(const uint8_t *left, const uint8_t *right, size_t size)
{
	size_t differences = 0;

	if (!memcmp(left, right, size))
		return true;
	for (size_t i = 0; i < size; i++)
		differences += left[i] != right[i];
	return differences <= size / 8;
}

static bool is_block_alike(const struct comparison *comparison, uint64_t address)
{
	uint8_t block[BLOCK_BYTES];

	return memory_read(comparison->memory, address, block, sizeof(block)) &&
	       are_alike(block, comparison->code + (address - comparison->address), sizeof(block));
}

static bool are_samples_alike(const struct comparison *comparison, struct span span)
{
	uint64_t step = (span.end - span.start - BLOCK_BYTES) / (SAMPLED_BLOCKS - 1);
	size_t alike = 0;

	for (size_t i = 0; i < SAMPLED_BLOCKS; i++)
		alike += is_block_alike(comparison, span.start + i * step);
	return alike >= SAMPLED_BLOCKS * 7 / 8;
}

/* BIAS is how far the file is taken to be from its ELF addresses. */
static bool try_bias(const struct process *process, Elf *elf, uint64_t bias,
		     const struct mapping *mapping, struct moved_code *found)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		size_t size = 0;
		const uint8_t *code = segment.p_type == PT_LOAD && segment.p_flags & PF_X
					      ? elf_file_code(elf, segment.p_vaddr, &size)
					      : NULL;
		uint64_t address = bias + segment.p_vaddr;
		struct span span = { MAX(address, mapping->start),
				     MIN(address + size, mapping->end) };

		if (!code || span.start >= span.end || span.end - span.start < BLOCK_BYTES)
			continue;

		SCOPED_MEMORY struct memory *memory = memory_open(process);

		*found = (struct moved_code){ span, segment.p_offset + (span.start - address) };
		if (are_samples_alike(&(struct comparison){ memory, code, address }, span))
			return true;
	}
	return false;
}

/* A page of the file can belong to two segments, so there may be two biases to try. */
bool moved_code_find_in_place(const struct process *process, const struct mapping *mapping,
			      const struct mapping *neighbour, struct moved_code *found)
{
	SCOPED_FD int file = mapping_open(process, neighbour);
	SCOPED_ELF Elf *elf = elf_file_open(file);
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		struct span offsets = { segment.p_offset - segment.p_offset % page_bytes(),
					segment.p_offset + segment.p_filesz };
		uint64_t bias = neighbour->start - neighbour->file_offset + segment.p_offset -
				segment.p_vaddr;

		if (segment.p_type == PT_LOAD && span_holds(offsets, neighbour->file_offset) &&
		    try_bias(process, elf, bias, mapping, found))
			return true;
	}
	return false;
}

/* How far from START the copy goes on, in the DIRECTION of +1 or -1, up to LIMIT. It reads more at
 * a time the further it gets, as most false leads end at once. */
static uint64_t extend(const struct comparison *comparison, uint64_t start, uint64_t limit,
		       int direction)
{
	uint8_t bytes[16 * KIB];
	uint64_t at = start;

	for (size_t size = BLOCK_BYTES; at != limit; size = MIN(2 * size, sizeof(bytes))) {
		size = MIN(size, direction > 0 ? limit - at : at - limit);

		uint64_t first = direction > 0 ? at : at - size;
		const uint8_t *code = comparison->code + (first - comparison->address);

		if (!memory_read(comparison->memory, first, bytes, size))
			break;
		for (size_t done = 0, step; done < size; done += step, at += direction * step) {
			step = MIN(size - done, (size_t)BLOCK_BYTES);

			size_t offset = direction > 0 ? done : size - done - step;

			if (!are_alike(bytes + offset, code + offset, step))
				return at;
		}
	}
	return at;
}

/* Code that has been copied has been read, so only pages that are in memory can be its source.
 * Returns the next run of those from FROM on, as positions in CODE. */
static struct span next_resident(const uint8_t *code, size_t size, const uint8_t *pages,
				 size_t from)
{
	size_t skew = (uintptr_t)code % page_bytes(), page = (from + skew) / page_bytes(), first;

	while (page * page_bytes() < size + skew && !(pages[page] & 1))
		page++;
	for (first = page; page * page_bytes() < size + skew && pages[page] & 1;)
		page++;
	return (struct span){ MIN(MAX(first * page_bytes(), from + skew) - skew, size),
			      MIN(page * page_bytes() - skew, size) };
}

/* One search, for the longest copy. */
struct search {
	struct memory *memory;
	uint8_t needle[NEEDLE_BYTES];
	uint64_t address; /* of the needle */
	struct span within;
	size_t hits;
	struct moved_code best;
};

static void follow_hit(struct search *search, const uint8_t *code, size_t size, size_t position,
		       uint64_t file_offset)
{
	const struct comparison comparison = { search->memory, code, search->address - position };
	uint64_t below = MIN(position, search->address - search->within.start);
	uint64_t above = MIN(size - position, search->within.end - search->address);
	struct span span = { extend(&comparison, search->address, search->address - below, -1),
			     extend(&comparison, search->address, search->address + above, +1) };

	if (span.end - span.start > search->best.span.end - search->best.span.start)
		search->best = (struct moved_code){ span, file_offset + (span.start -
									 comparison.address) };
}

static void search_segment(struct search *search, const uint8_t *code, size_t size,
			   uint64_t file_offset)
{
	size_t skew = (uintptr_t)code % page_bytes();
	SCOPED uint8_t *pages = NEW_ARRAY(uint8_t, howmany(size + skew, page_bytes()));

	if (mincore((void *)(code - skew), size + skew, pages))
		return;
	for (struct span run = { 0 };
	     (run = next_resident(code, size, pages, run.end)).start < size;)
		for (const uint8_t *hit = code + run.start;
		     search->hits < MAX_NEEDLE_HITS &&
		     (hit = memmem(hit, code + run.end - hit, search->needle, NEEDLE_BYTES));
		     hit++, search->hits++)
			follow_hit(search, code, size, hit - code, file_offset);
}

bool moved_code_find_copy(const struct process *process, struct span within, uint64_t address,
			  const struct module *module, struct moved_code *found)
{
	SCOPED_MEMORY struct memory *memory = memory_open(process);
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct search search = { memory, .within = within,
				 .address =
					 address - MIN(address - within.start, NEEDLE_BYTES - 1) };

	if (!elf || within.end - search.address < NEEDLE_BYTES ||
	    !memory_read(memory, search.address, search.needle, NEEDLE_BYTES))
		return false;
	for (size_t i = 0; i < MAX_CODE_SEGMENTS && module->segments[i].size; i++) {
		size_t size;
		const uint8_t *code = elf_file_code(elf, module->segments[i].address, &size);

		if (code && size)
			search_segment(&search, code, size, module->segments[i].file_offset);
	}
	*found = search.best;
	return span_holds(found->span, address) &&
	       found->span.end - found->span.start >= SHORTEST_COPY;
}
