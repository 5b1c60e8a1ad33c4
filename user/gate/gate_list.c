#include "user/gate/gate_list.h"

#include <string.h>

struct gate_header *gate_header_read(struct memory *memory, uint64_t address)
{
	struct gate_header head;

	if (!memory_read(memory, address, &head, sizeof(head)) ||
	    memcmp(head.name, GATE_NAME, sizeof(GATE_NAME)) != 0 || head.patch_count > MAX_PATCHES)
		return NULL;

	size_t size = head.patch_count * sizeof(struct patch);
	struct gate_header *header = xmemdup(&head, sizeof(head), sizeof(head) + size);
	struct patch *patches = patches_of(header);
	bool sound = memory_read(memory, address + sizeof(head), patches, size);

	for (size_t i = 0; i < head.patch_count; i++)
		sound &= patches[i].length >= SHORTEST_JUMP_BYTES &&
			 patches[i].length <= sizeof(patches[i].changed);
	if (sound)
		return header;
	free(header);
	return NULL;
}

static bool is_gate(const struct mapping *mapping)
{
	return mapping->executable && !mapping->file_offset &&
	       !strcmp(mapping->path, "/memfd:" GATE_NAME);
}

bool process_has_gate(const struct process *process)
{
	for_each_mapping(mapping, process)
		if (is_gate(mapping))
			return true;
	return false;
}

struct gate_list gate_list_read(const struct process *process, struct memory *memory)
{
	struct gate_list list = { 0 };

	for_each_mapping(mapping, process) {
		struct gate gate = { { mapping->start, mapping->end }, .inode = mapping->inode };

		if (list.count < MAX_GATES && is_gate(mapping) &&
		    (gate.header = gate_header_read(memory, mapping->start)))
			list.gates[list.count++] = gate;
	}
	for (struct gate *gate = list.gates; gate < list.gates + list.count; gate++)
		gate->has_allocator =
			maps_code_inode(process, gate->header->code) == gate->header->inode;
	return list;
}

const struct gate *gate_list_find(const struct gate_list *list, uint64_t address)
{
	for (size_t i = 0; i < list->count; i++)
		if (span_holds(list->gates[i].span, address))
			return &list->gates[i];
	return NULL;
}

void gate_list_clear(struct gate_list *list)
{
	while (list->count)
		free(list->gates[--list->count].header);
}

const struct gate *gate_list_own_gate(const struct gate_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->gates[i].header->version == gate_version())
			return &list->gates[i];
	return NULL;
}

uint64_t gate_list_state(const struct gate_list *list)
{
	const struct gate *gate = gate_list_own_gate(list);

	return gate ? gate->header->state : 0;
}

size_t gate_list_find_patches(const struct gate_list *list, struct memory *memory,
			      enum patch_kind kind, uint64_t **addresses)
{
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct gate *gate = &list->gates[i];
		const struct patch *patches = patches_of(gate->header);

		for (size_t n = 0; gate->has_allocator && n < gate->header->patch_count; n++)
			if (patch_is_in_code(memory, &patches[n], kind))
				*APPEND(*addresses, count) = patches[n].address;
	}
	return count;
}

bool gate_list_has_jumps(const struct gate_list *list, struct memory *memory)
{
	SCOPED uint64_t *sites = NULL;

	return gate_list_find_patches(list, memory, PATCHES_AT_SITES, &sites);
}

bool gate_list_explains(const struct gate_list *list, struct memory *memory, uint64_t address,
			const uint8_t *file, size_t size, uint64_t site)
{
	SCOPED uint8_t *code = xmalloc(size);

	if (!memory_read(memory, address, code, size))
		return false;
	for (const struct gate *gate = list->gates; gate < list->gates + list->count; gate++) {
		for (size_t i = 0; i < gate->header->patch_count; i++) {
			const struct patch *patch = &patches_of(gate->header)[i];
			uint64_t at = patch->address - address;

			if (at < size && patch->length <= size - at &&
			    (!site || patch->site == site) &&
			    !memcmp(code + at + 1, patch->changed + 1, patch->length - 1) &&
			    (code[at] == patch->changed[0] || code[at] == patch->original[0]))
				memcpy(code + at, patch->original, patch->length);
		}
	}
	return !memcmp(code, file, size);
}
