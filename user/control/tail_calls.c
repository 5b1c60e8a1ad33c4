#include "user/control/tail_calls.h"

#include "user/allocators/probe_plan.h"
#include "user/remote/memory.h"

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

static void leave_unprobed(struct target *target, const struct mapped_module *allocator,
			   struct sites *sites, const struct tail_call *call, uint64_t pointer)
{
	if (pointer && call->forwarder.end)
		*APPEND(target->forwardings, target->forwarding_count) =
			(struct forwarding){ allocator->bias + call->variable, pointer };
	KEEP_IF(sites->all, sites->count,
		!span_holds(call->forwarder, module_address(allocator->module, it->file_offset)));
}

/* Does nothing unless CALL leads into MAPPED. POINTER is where it leads if it has no name. Returns
 * true if that is an entry of an allocator, and else adds the places where it returns to EXITS. */
static bool follow_into(const struct mapped_module *mapped, const struct tail_call *call,
			uint64_t pointer, struct sites *exits)
{
	SCOPED_ELF Elf *elf = elf_file_open(mapped->module->fd);
	struct symbol function = { 0 };

	if (elf && call->name)
		function = elf_file_export(elf, call->name);
	if (function.type != STT_FUNC)
		function.address = pointer ? pointer - mapped->bias : 0;
	if (!elf || !function.address || !elf_file_offset(elf, function.address))
		return false;

	const struct allocator_probes *probes = module_allocator(mapped->module);
	const struct code_reader code = { elf, cfi_open(mapped->module->fd) };
	bool leads_to_entry = is_entry(&code, probes, function.address);

	if (!leads_to_entry && call->role != ENTRY_RELEASE)
		probe_plan_exits(exits, &code, probes, function.address, call->role);
	cfi_close(code.cfi);
	return leads_to_entry;
}

struct sites *tail_calls_follow(struct target *target, const struct mapped_module *allocator,
				struct sites *sites)
{
	const struct allocator_probes *probes = module_allocator(allocator->module);
	struct sites *foreign = NEW_ARRAY(struct sites, target->code.count);

	for (size_t next = 0; next < probes->tail_call_count; next++) {
		const struct tail_call *call = &probes->tail_calls[next];
		uint64_t pointer =
			call->variable ? read_pointer(&target->process,
						      allocator->bias + call->variable, call->loads)
				       : 0;

		for (size_t i = 0; i < target->code.count && (pointer || call->name); i++) {
			const struct mapped_module *mapped = &target->code.modules[i];

			if (follow_into(mapped, call, pointer,
					mapped->module == allocator->module ? sites : &foreign[i]))
				leave_unprobed(target, allocator, sites, call, pointer);
		}
	}
	return foreign;
}

bool tail_calls_notice_change(struct target *target)
{
	for (size_t i = 0; i < target->forwarding_count; i++) {
		uint64_t value = read_pointer(&target->process, target->forwardings[i].address, 1);

		if (value && value != target->forwardings[i].value) {
			target->forwarding_count = 0;
			return true;
		}
	}
	return false;
}
