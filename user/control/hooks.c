#include "user/control/hooks.h"

#include "user/arch/instruction.h"
#include "user/process/maps.h"
#include "user/remote/memory.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#define MAX_INSTRUCTION_BYTES 15

/* Another tool's uprobe does not count as a hook. It is a breakpoint, or a call that the kernel has
 * put in place of an instruction that does nothing. */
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

static bool is_mapped_at(const struct process *process, const struct module *module,
			 uint64_t offset, uint64_t address)
{
	for_each_mapping(mapping, process)
		if (span_holds((struct span){ mapping->start, mapping->end }, address))
			return address - mapping->start + mapping->file_offset == offset &&
			       !strcmp(mapping->path, module->raw_path);
	return false;
}

struct error *hooks_obstacle(const struct process *process, const struct mapped_module *mapped,
			     const struct sites *sites)
{
	SCOPED_MEMORY struct memory *memory = memory_open(process);
	SCOPED_ELF Elf *elf = elf_file_open(mapped->module->fd);

	for (size_t i = 0; elf && i < sites->count; i++) {
		uint64_t offset = sites->all[i].file_offset;
		uint64_t address = module_address(mapped->module, offset);

		/* The file may have made way for another since. */
		if (is_rewritten(memory, elf, address, mapped->bias) &&
		    is_mapped_at(process, mapped->module, offset, mapped->bias + address))
			return error_new("End the tool that has a hook there, or use --view pages.",
					 "in pid %d, the code at %#" PRIx64 " of %s is not as in "
					 "the file, so it cannot be probed",
					 process->pid, address, mapped->module->name.path);
	}
	return NULL;
}

/* Two file systems may give out the same inode number, so the size is compared too. */
static bool maps_code_of(const struct process *process, const struct mapping *mapping,
			 const struct module *module)
{
	if (!mapping->executable || mapping->inode != module->status.st_ino || mapping->shared)
		return false;

	SCOPED_FD int file = mapping_open(process, mapping);
	struct stat status;

	return !fstat(file, &status) && status.st_size == module->status.st_size;
}

static bool is_rewriter(const struct process *process, const struct module *module, Elf *elf,
			const struct sites *sites)
{
	for_each_mapping(mapping, process) {
		if (!maps_code_of(process, mapping, module))
			continue;

		SCOPED_MEMORY struct memory *memory = memory_open(process);

		for (size_t i = 0; i < sites->count; i++) {
			uint64_t into = sites->all[i].file_offset - mapping->file_offset;
			uint64_t address = module_address(module, sites->all[i].file_offset);

			if (into < mapping->end - mapping->start &&
			    (mapping->writable ||
			     is_rewritten(memory, elf, address, mapping->start + into - address)))
				return true;
		}
	}
	return false;
}

pid_t hooks_find_rewriter(const struct module *module, const struct sites *sites)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	DIR *directory = elf ? opendir("/proc") : NULL;
	pid_t found = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; !found && (entry = readdir(directory));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct process process;
		struct error *error = pid > 0 ? process_open(&process, pid) : NULL;

		if (pid > 0 && !error) {
			found = is_rewriter(&process, module, elf, sites) ? pid : 0;
			process_close(&process);
		}
		error_destroy(error);
	}
	closedir(directory);
	return found;
}
