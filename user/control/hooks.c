#include "user/control/hooks.h"

#include "user/arch/instruction.h"
#include "user/process/maps.h"
#include "user/remote/memory.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#define MAX_INSTRUCTION_BYTES 15

/* Another uprobe is no hook: it is a breakpoint, or a call that the kernel has put for a nop. */
static bool is_rewritten(struct memory *memory, Elf *elf, uint64_t address, uint64_t bias)
{
	uint8_t code[MAX_INSTRUCTION_BYTES];
	struct instruction instruction;
	size_t length;
	const uint8_t *file = elf_file_code(elf, address, &length);

	if (!file || !instruction_decode(file, length, address, &instruction) ||
	    instruction.is_padding ||
	    !memory_read(memory, bias + address, code, instruction.length))
		return false;
	if (code[0] == BREAKPOINT)
		code[0] = file[0];
	return memcmp(code, file, instruction.length) != 0;
}

struct site_search {
	uint64_t address, file_offset;
	const char *path;
	bool is_mapped;
};

static void match_site(void *context, const struct mapping *mapping)
{
	struct site_search *search = context;

	search->is_mapped |=
		span_holds((struct span){ mapping->start, mapping->end }, search->address) &&
		search->address - mapping->start + mapping->file_offset == search->file_offset &&
		!strcmp(mapping->path, search->path);
}

struct error *hooks_obstacle(const struct process *process, const struct mapped_module *mapped,
			     const struct sites *sites)
{
	SCOPED_MEMORY struct memory *memory = memory_open(process);
	SCOPED_ELF Elf *elf = elf_file_open(mapped->module->fd);

	for (size_t i = 0; elf && i < sites->count; i++) {
		uint64_t offset = sites->all[i].file_offset;
		uint64_t address = module_address(mapped->module, offset);
		struct site_search search = { mapped->bias + address, offset,
					      mapped->module->raw_path, false };

		/* The file may have made way for another since. */
		if (is_rewritten(memory, elf, address, mapped->bias) &&
		    maps_visit(process, match_site, &search) && search.is_mapped)
			return error_new("End the tool that has a hook there, or use --view pages.",
					 "in pid %d, the code at %#" PRIx64 " of %s is not as in "
					 "the file, so it cannot be probed",
					 process->pid, address, mapped->module->name.path);
	}
	return NULL;
}

struct rewriter_search {
	const struct module *module;
	const struct sites *sites;
	Elf *elf;
	struct process process;
	bool is_found;
};

/* Two file systems may give out the same inode number, so the size is compared too. */
static bool maps_module(const struct rewriter_search *search, const struct mapping *mapping)
{
	if (mapping->inode != search->module->status.st_ino || mapping->shared)
		return false;

	SCOPED_FD int file = mapping_open(&search->process, mapping);
	struct stat status;

	return !fstat(file, &status) && status.st_size == search->module->status.st_size;
}

static void match_rewritten(void *context, const struct mapping *mapping)
{
	struct rewriter_search *search = context;

	if (!mapping->executable || !maps_module(search, mapping))
		return;

	SCOPED_MEMORY struct memory *memory = memory_open(&search->process);

	for (size_t i = 0; i < search->sites->count; i++) {
		uint64_t offset = search->sites->all[i].file_offset;
		uint64_t into = offset - mapping->file_offset;
		uint64_t address = module_address(search->module, offset);

		search->is_found |=
			into < mapping->end - mapping->start &&
			(mapping->writable || is_rewritten(memory, search->elf, address,
							   mapping->start + into - address));
	}
}

pid_t hooks_find_rewriter(const struct module *module, const struct sites *sites)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct rewriter_search search = { module, sites, .elf = elf };
	DIR *directory = elf ? opendir("/proc") : NULL;
	pid_t pid = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; !search.is_found && (entry = readdir(directory));) {
		if ((pid = (pid_t)strtol(entry->d_name, NULL, 10)) <= 0)
			continue;

		struct error *error = process_open(&search.process, pid);

		if (!error) {
			maps_visit(&search.process, match_rewritten, &search);
			process_close(&search.process);
		}
		error_destroy(error);
	}
	closedir(directory);
	return search.is_found ? pid : 0;
}
