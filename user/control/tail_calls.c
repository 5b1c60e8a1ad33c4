#include "user/control/tail_calls.h"

#include "user/allocators/detect.h"
#include "user/allocators/probe_plan.h"
#include "user/remote/memory.h"

struct follower {
	const struct process *process;
	const struct mapped_module *allocator;
	struct sites *sites;
	struct tail_calls *calls;
	struct forwardings *forwardings;
};

/* Follows a chain of LOADS pointers in the process. 0 if it cannot be read. */
static uint64_t read_pointer(const struct process *process, uint64_t address, unsigned loads)
{
	SCOPED_MEMORY struct memory *memory = memory_open(process);

	while (loads--)
		if (!memory_read(memory, address, &address, sizeof(address)))
			return 0;
	return address;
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

static void leave_unprobed(const struct follower *follower, const struct tail_call *call,
			   uint64_t pointer)
{
	struct forwardings *forwardings = follower->forwardings;
	struct sites *sites = follower->sites;
	size_t kept = 0;

	if (pointer && call->forwarder.end)
		*APPEND(forwardings->all, forwardings->count) =
			(struct forwarding){ follower->allocator->bias + call->variable, pointer };
	for (size_t i = 0; i < sites->count; i++)
		if (!span_holds(call->forwarder, module_address(follower->allocator->module,
								sites->all[i].file_offset)))
			sites->all[kept++] = sites->all[i];
	sites->count = kept;
}

static struct sites *sites_in(const struct follower *follower, const struct mapped_module *mapped)
{
	struct tail_calls *calls = follower->calls;

	if (mapped->module == follower->allocator->module)
		return follower->sites;
	for (size_t i = 0; i < calls->foreign_count; i++)
		if (calls->foreign[i].mapped == mapped)
			return &calls->foreign[i].sites;
	*APPEND(calls->foreign, calls->foreign_count) = (struct foreign_sites){ .mapped = mapped };
	return &calls->foreign[calls->foreign_count - 1].sites;
}

/* Does nothing unless CALL leads into MAPPED. POINTER is where it leads if it has no name. */
static void follow_into(const struct follower *follower, const struct tail_call *call,
			uint64_t pointer, const struct mapped_module *mapped)
{
	SCOPED_ELF Elf *elf = elf_file_open(mapped->module->fd);
	struct symbol function = { 0 };

	if (elf && call->name)
		function = elf_file_export(elf, call->name);
	if (function.type != STT_FUNC)
		function.address = pointer ? pointer - mapped->bias : 0;
	if (!elf || !function.address || !elf_file_offset(elf, function.address))
		return;

	const struct allocator_probes *probes = module_allocator(mapped->module);
	const struct code_reader code = { elf, cfi_open(mapped->module->fd) };

	if (is_entry(&code, probes, function.address))
		leave_unprobed(follower, call, pointer);
	else if (call->role != ENTRY_RELEASE)
		probe_plan_exits(sites_in(follower, mapped), &code, probes, function.address,
				 call->role);
	cfi_close(code.cfi);
}

struct tail_calls tail_calls_follow(const struct process *process,
				    const struct mapped_module *modules, size_t count,
				    const struct mapped_module *allocator, struct sites *sites,
				    struct forwardings *forwardings)
{
	const struct allocator_probes *probes = module_allocator(allocator->module);
	struct tail_calls calls = { 0 };
	const struct follower follower = { process, allocator, sites, &calls, forwardings };

	for (size_t next = 0; next < probes->tail_call_count; next++) {
		const struct tail_call *call = &probes->tail_calls[next];
		uint64_t pointer = call->variable
					   ? read_pointer(process, allocator->bias + call->variable,
							  call->loads)
					   : 0;

		for (size_t i = 0; i < count && (pointer || call->name); i++)
			follow_into(&follower, call, pointer, &modules[i]);
	}
	return calls;
}

void tail_calls_deinit(struct tail_calls *calls)
{
	for (size_t i = 0; i < calls->foreign_count; i++)
		free(calls->foreign[i].sites.all);
	free(calls->foreign);
}

bool forwardings_have_changed(const struct forwardings *forwardings, const struct process *process)
{
	for (size_t i = 0; i < forwardings->count; i++) {
		uint64_t value = read_pointer(process, forwardings->all[i].address, 1);

		if (value && value != forwardings->all[i].value)
			return true;
	}
	return false;
}

void forwardings_clear(struct forwardings *forwardings)
{
	free(forwardings->all);
	*forwardings = (struct forwardings){ 0 };
}
