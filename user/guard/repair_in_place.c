#include "user/guard/repair_in_place.h"

#include "user/arch/gate_abi.h"
#include "user/remote/memory.h"

#include <string.h>
#include <sys/mman.h>

/* A change of this length does not appear by chance. */
#define UNMISTAKABLE_BYTES 4

/* Reads through /proc, as a direct read would fault if the file has shrunk. */
static bool has_change(struct memory *memory, uint64_t address, const struct signature *signature)
{
	uint8_t bytes[MAX_CHANGE_BYTES];

	return memory_read(memory, address, bytes, signature->length) &&
	       !memcmp(bytes, signature->changed + CONTEXT_BYTES, signature->length);
}

static bool is_our_byte(const struct process_tree *tree, uint64_t inode, uint64_t file_offset,
			uint8_t byte)
{
	for (size_t i = 0; i < tree->file_count; i++) {
		const struct signature_set *set = tree->files[i].signatures;

		for (size_t j = 0; tree->files[i].identity.inode == inode && j < set->count; j++) {
			uint64_t at = file_offset - (set->all[j].file_offset - CONTEXT_BYTES);

			if (at < SIGNATURE_BYTES && set->all[j].changed[at] == byte)
				return true;
		}
	}
	return false;
}

/* What looks like a short change of ours may be a part of the address in a hook's jump. It is taken
 * for ours only if the bytes around it are the file's, our other changes, or breakpoints. */
static bool is_amid_foreign_code(const struct repair *repair, const struct mapping *mapping,
				 uint64_t address, const struct signature *signature)
{
	uint8_t bytes[HOOK_REACH + UNMISTAKABLE_BYTES];
	size_t before = MIN(address - mapping->start, (uint64_t)HOOK_REACH);
	size_t size = before + MIN(mapping->end - address, (uint64_t)UNMISTAKABLE_BYTES);

	if (signature->length >= UNMISTAKABLE_BYTES)
		return false;
	if (!memory_read(repair->memory, address - before, bytes, size))
		return true;
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != signature->original[CONTEXT_BYTES - before + i] &&
		    bytes[i] != BREAKPOINT &&
		    !is_our_byte(repair->tree, mapping->inode, signature->file_offset - before + i,
				 bytes[i]))
			return true;
	return false;
}

/* The guard is a process like any other, so a mapping of its own gets the breakpoints of the
 * uprobes that are for all processes. */
static void *map_for_ourselves(const struct repair *repair, const struct mapping *mapping)
{
	SCOPED_FD int file = mapping_open(&repair->process, mapping);

	return mmap(NULL, mapping->end - mapping->start, PROT_READ, MAP_PRIVATE, file,
		    (off_t)mapping->file_offset);
}

/* Returns whether the mapping has the place of some change, within the span. */
static bool repair_mapping(struct repair *repair, const struct mapping *mapping, struct span span,
			   enum changes changes, const struct signature_set *set)
{
	bool spares = changes & SPARING_GLOBAL_UPROBES, met = false;
	void *own = spares ? map_for_ourselves(repair, mapping) : MAP_FAILED;
	SCOPED_MEMORY struct memory *own_memory =
		spares ? memory_open_thread(getpid(), false) : NULL;

	for (const struct signature *each = set->all; each < set->all + set->count; each++) {
		uint64_t into = each->file_offset - mapping->file_offset;

		if (!span_holds(overlap(span, mapping), mapping->start + into))
			continue;
		met = true;
		if (has_change(repair->memory, mapping->start + into, each) &&
		    (changes & KNOWN_TO_TRAP ||
		     !is_amid_foreign_code(repair, mapping, mapping->start + into, each)) &&
		    (own == MAP_FAILED || !has_change(own_memory, (uintptr_t)own + into, each)))
			repair->has_repaired_in_place |=
				memory_write(repair->memory, mapping->start + into,
					     each->original + CONTEXT_BYTES, each->length);
	}
	if (own != MAP_FAILED)
		munmap(own, mapping->end - mapping->start);
	return met;
}

uint32_t repair_in_place(struct repair *repair, struct span span, enum changes changes)
{
	uint32_t met = 0;

	for_each_mapping(mapping, &repair->process) {
		for (size_t i = 0; i < repair->tree->file_count; i++) {
			const struct changed_file *file = &repair->tree->files[i];

			if (repair->files >> i & 1 &&
			    changes & (file->identity.has_jumps ? JUMPS : BREAKPOINTS) &&
			    maps_changes(mapping, &file->identity) &&
			    guarded_file_is_in(&file->identity, &repair->process, mapping) &&
			    repair_mapping(repair, mapping, span, changes, file->signatures)) {
				met |= 1U << i;
				repair->addresses[i] = mapping->start - mapping->file_offset;
			}
		}
	}
	return met;
}
