#include "user/tracer/departures.h"

#include "user/binary/probe_plan.h"
#include "user/gate/memory.h"

#include <string.h>

struct follower {
	const struct process *process;
	const struct mapped_module *allocator;
	struct sites *sites;
	struct departures *departures;
};

/* Where a departure through a pointer leads at present, in the process; or 0. */
static uint64_t read_pointer(const struct follower *follower, const struct departure *departure)
{
	SCOPED_FD int directory = process_open_directory(follower->process);
	SCOPED_FD int memory = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
	uint64_t address = follower->allocator->bias + departure->variable;

	for (unsigned i = 0; i < departure->loads; i++)
		if (!memory_read(memory, address, &address, sizeof(address)))
			return 0;
	return address;
}

static void find_by_name(void *context, const struct symbol *symbol)
{
	struct destination *function = context;

	if (symbol->type == STT_FUNC && symbol->binding != STB_LOCAL &&
	    !strcmp(symbol->name, function->name))
		function->address = symbol->address;
}

static bool is_entry(const struct code_reader *code, const struct allocator_probes *probes,
		     uint64_t address)
{
	for (size_t i = 0; i < probes->function_count; i++)
		if (code_skip_jumps(code, probes->functions[i].span.start) ==
		    code_skip_jumps(code, address))
			return true;
	return false;
}

static void drop_sites(const struct follower *follower, struct span function)
{
	struct sites *sites = follower->sites;
	size_t kept = 0;

	for (size_t i = 0; i < sites->count; i++)
		if (!span_holds(function, module_address(follower->allocator->module,
							 sites->all[i].file_offset)))
			sites->all[kept++] = sites->all[i];
	sites->count = kept;
}

static struct sites *sites_in(const struct follower *follower, const struct mapped_module *mapped)
{
	struct departures *departures = follower->departures;

	if (mapped->module == follower->allocator->module)
		return follower->sites;
	for (size_t i = 0; i < departures->foreign_count; i++)
		if (departures->foreign[i].mapped == mapped)
			return &departures->foreign[i].sites;
	*APPEND(departures->foreign, departures->foreign_count) =
		(struct foreign_sites){ .mapped = mapped };
	return &departures->foreign[departures->foreign_count - 1].sites;
}

/* Does nothing unless DEPARTURE leads into MAPPED. POINTER is where it leads if it has no name. */
static void follow_into(const struct follower *follower, const struct departure *departure,
			uint64_t pointer, const struct mapped_module *mapped)
{
	SCOPED_ELF Elf *elf = elf_file_open(mapped->module->fd);
	struct destination function = { pointer ? pointer - mapped->bias : 0, departure->name,
					false };

	if (elf && function.name)
		elf_file_symbols(elf, find_by_name, &function);
	if (!elf || !function.address || !elf_file_offset(elf, function.address))
		return;

	const struct allocator_probes *probes = &module_landmarks(mapped->module)->allocator;
	const struct code_reader code = { elf, cfi_open(mapped->module->fd) };

	if (is_entry(&code, probes, function.address))
		drop_sites(follower, departure->forwarder);
	else if (departure->role != ENTRY_RELEASE)
		probe_plan_exits(sites_in(follower, mapped), &code, probes, function.address,
				 departure->role);
	cfi_close(code.cfi);
}

struct departures departures_follow(const struct process *process,
				    const struct mapped_module *modules, size_t count,
				    const struct mapped_module *allocator, struct sites *sites)
{
	const struct allocator_probes *probes = &module_landmarks(allocator->module)->allocator;
	struct departures departures = { 0 };
	const struct follower follower = { process, allocator, sites, &departures };

	for (size_t next = 0; next < probes->departure_count; next++) {
		const struct departure *departure = &probes->departures[next];
		uint64_t pointer = departure->variable ? read_pointer(&follower, departure) : 0;

		for (size_t i = 0; i < count && (pointer || departure->name); i++)
			follow_into(&follower, departure, pointer, &modules[i]);
	}
	return departures;
}

void departures_deinit(struct departures *departures)
{
	for (size_t i = 0; i < departures->foreign_count; i++)
		free(departures->foreign[i].sites.all);
	free(departures->foreign);
}
