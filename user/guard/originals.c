#include "user/guard/originals.h"

#include "user/arch/instruction.h"
#include "user/remote/memory.h"

#include <string.h>
#include <sys/mman.h>

/* The longest jump that hooks use has this many bytes after its first. */
#define HOOK_REACH 13

/* A change of this length does not appear by chance. */
#define UNMISTAKABLE_BYTES 4

/* One pass over the mappings of the changed files. */
struct originals {
	struct mending *mending;
	struct span span;
	enum changes changes;
	bool spares_global_uprobes;
	bool has_trapped; /* so the byte in the span is known to be an instruction */
	uint32_t met;
};

/* Reads through /proc, as a direct read would fault if the file has shrunk. */
static bool has_change(struct memory *memory, uint64_t address, const struct signature *signature)
{
	uint8_t bytes[MAX_CHANGE_BYTES];

	return memory_read(memory, address, bytes, signature->length) &&
	       !memcmp(bytes, signature->changed + CONTEXT_BYTES, signature->length);
}

static bool is_our_byte(const struct family *family, uint64_t inode, uint64_t file_offset,
			uint8_t byte)
{
	for (size_t i = 0; i < family->file_count; i++) {
		const struct signature_set *set = family->files[i].signatures;

		for (size_t j = 0; family->files[i].identity.inode == inode && j < set->count;
		     j++) {
			uint64_t at = file_offset - (set->all[j].file_offset - CONTEXT_BYTES);

			if (at < SIGNATURE_BYTES && set->all[j].changed[at] == byte)
				return true;
		}
	}
	return false;
}

/* What looks like a short change of ours may be a part of the address in a hook's jump. It is taken
 * for ours only if the bytes around it are the file's, our other changes, or breakpoints. */
static bool is_amid_foreign_code(const struct mending *mending, const struct mapping *mapping,
				 uint64_t address, const struct signature *signature)
{
	uint8_t bytes[HOOK_REACH + UNMISTAKABLE_BYTES];
	size_t before = MIN(address - mapping->start, (uint64_t)HOOK_REACH);
	size_t size = before + MIN(mapping->end - address, (uint64_t)UNMISTAKABLE_BYTES);

	if (signature->length >= UNMISTAKABLE_BYTES)
		return false;
	if (!memory_read(mending->memory, address - before, bytes, size))
		return true;
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != signature->original[CONTEXT_BYTES - before + i] &&
		    bytes[i] != BREAKPOINT &&
		    !is_our_byte(mending->family, mapping->inode,
				 signature->file_offset - before + i, bytes[i]))
			return true;
	return false;
}

/* The guard is a process like any other, so a mapping of its own gets the breakpoints of the
 * uprobes that are for all processes. */
static void *map_for_ourselves(const struct mending *mending, const struct mapping *mapping)
{
	SCOPED_FD int file = mapping_open(&mending->process, mapping);

	return mmap(NULL, mapping->end - mapping->start, PROT_READ, MAP_PRIVATE, file,
		    (off_t)mapping->file_offset);
}

/* Returns whether the mapping has the place of some change, within the span. */
static bool mend_original(const struct originals *originals, const struct mapping *mapping,
			  const struct signature_set *set)
{
	struct mending *mending = originals->mending;
	bool spares = originals->spares_global_uprobes, met = false;
	void *own = spares ? map_for_ourselves(mending, mapping) : MAP_FAILED;
	SCOPED_MEMORY struct memory *own_memory =
		spares ? memory_open_thread(getpid(), false) : NULL;

	for (const struct signature *each = set->all; each < set->all + set->count; each++) {
		uint64_t into = each->file_offset - mapping->file_offset;

		if (!span_holds(overlap(originals->span, mapping), mapping->start + into))
			continue;
		met = true;
		if (has_change(mending->memory, mapping->start + into, each) &&
		    (originals->has_trapped ||
		     !is_amid_foreign_code(mending, mapping, mapping->start + into, each)) &&
		    (own == MAP_FAILED || !has_change(own_memory, (uintptr_t)own + into, each)))
			mending->has_undone_originals |=
				memory_write(mending->memory, mapping->start + into,
					     each->original + CONTEXT_BYTES, each->length);
	}
	if (own != MAP_FAILED)
		munmap(own, mapping->end - mapping->start);
	return met;
}

static void visit_original(void *context, const struct mapping *mapping)
{
	struct originals *originals = context;
	const struct family *family = originals->mending->family;

	for (size_t i = 0; i < family->file_count; i++) {
		const struct changed_file *file = &family->files[i];

		if (originals->mending->files >> i & 1 &&
		    originals->changes & (file->identity.has_jumps ? JUMPS : BREAKPOINTS) &&
		    maps_changes(mapping, &file->identity) &&
		    guarded_file_is_in(&file->identity, &originals->mending->process, mapping) &&
		    mend_original(originals, mapping, file->signatures)) {
			originals->met |= 1U << i;
			originals->mending->addresses[i] = mapping->start - mapping->file_offset;
		}
	}
}

uint32_t mend_originals(struct mending *mending, struct span span, enum changes changes)
{
	struct originals originals = { mending, span, .changes = changes };

	maps_visit(&mending->process, visit_original, &originals);
	return originals.met;
}

bool mend_trap_in_original(struct mending *mending, uint64_t address)
{
	struct originals originals = {
		mending, { address, address + 1 }, BREAKPOINTS, .has_trapped = true
	};

	maps_visit(&mending->process, visit_original, &originals);
	return originals.met;
}

void mend_inherited_breakpoints(struct mending *mending)
{
	maps_visit(&mending->process, visit_original,
		   &(struct originals){ mending, ALL_ADDRESSES, BREAKPOINTS,
					.spares_global_uprobes = true });
}
