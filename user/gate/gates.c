#include "user/gate/gates.h"

#include "user/allocators/detect.h"
#include "user/gate/gate_list.h"
#include "user/gate/injection.h"
#include "user/gate/removal.h"
#include "user/gate/session.h"
#include "user/gate/unwinders.h"
#include "user/remote/pause.h"
#include "user/remote/refusal.h"

#include <fcntl.h>
#include <sys/file.h>

struct gates {
	struct process process;
	struct memory *memory;
	int lock;
	struct gate_list list;
	uint64_t session;
	uint64_t installed[MAX_GATES]; /* the addresses of those that we rely on */
	size_t installed_count;
	size_t modules_when_announced; /* how many the process had; 0 if it is still to be done */
};

/* One allocator, on its way through a gate. */
struct installing {
	struct gates *gates;
	struct detours detours;
	struct injection injection;
	const struct gate *gate; /* of the gate list; NULL while there is none for it */
};

static void read_list(struct gates *gates)
{
	gate_list_clear(&gates->list);
	gates->list = gate_list_read(&gates->process, gates->memory);
}

struct error *gates_open(const struct process *process, struct gates **out)
{
	struct memory *memory = memory_open_writable(process);

	if (!memory && !process_live_thread(process))
		return error_process_gone(process);
	if (!memory)
		return error_from_errno("Run allocbpf as root, with sudo.",
					"cannot open the memory of pid %d", process->pid);

	struct gates *gates = *out = NEW(struct gates);

	gates->process = process_duplicate(process);
	gates->memory = memory;
	gates->lock = -1;
	read_list(gates);
	return NULL;
}

void gates_close(struct gates *gates)
{
	if (!gates)
		return;
	gate_list_clear(&gates->list);
	close_scoped(&gates->lock);
	memory_close(gates->memory);
	process_close(&gates->process);
	free(gates);
}

/* Any file of the process would do that other users cannot open. The lock ends with its holder. */
struct error *gates_lock(struct gates *gates)
{
	gates->lock = openat(gates->process.directory, "personality", O_RDONLY | O_CLOEXEC);
	if (gates->lock < 0)
		return error_process_gone(&gates->process);
	if (flock(gates->lock, LOCK_EX | LOCK_NB))
		return error_new("Wait for it to end, or end it.",
				 "another allocbpf is using the gate of pid %d",
				 gates->process.pid);
	read_list(gates);
	return NULL;
}

static bool is_as_in_file(const struct installing *installing, Elf *elf, struct span span,
			  uint64_t site)
{
	size_t length;

	return gate_list_explains(&installing->gates->list, installing->gates->memory,
				  installing->injection.placement.bias + span.start,
				  elf_file_code(elf, span.start, &length), span.end - span.start,
				  site);
}

static struct error *check_code(const struct installing *installing)
{
	const struct mapped_module *allocator = installing->injection.allocator;
	SCOPED_ELF Elf *elf = elf_file_open(allocator->module->fd);

	for (size_t i = 0; i < installing->detours.count; i++) {
		const struct detour *detour = &installing->detours.all[i];
		const struct instruction *site = &detour->steps[detour->site];
		struct span steps = { detour->steps->address, site->address + site->length };
		struct span trampoline = { detour->trampoline,
					   detour->trampoline + TRAMPOLINE_BYTES };

		if (is_as_in_file(installing, elf, steps, 0) &&
		    (!detour->trampoline ||
		     is_as_in_file(installing, elf, trampoline, allocator->bias + site->address)))
			continue;
		if (memory_is_gone(installing->gates->memory))
			return error_process_gone(&installing->gates->process);
		return error_new(
			"End the tool that has a probe, breakpoint or hook there. " WITHOUT_FAST,
			"in pid %d, the code of %s is not as %s has it",
			installing->gates->process.pid, detour->name, allocator->module->name.path);
	}
	return NULL;
}

/* A gate can be used again if it is what we would put there. */
static const struct gate *find_gate(const struct installing *installing)
{
	const struct gate_list *list = &installing->gates->list;
	SCOPED_ELF Elf *elf = elf_file_open(installing->injection.allocator->module->fd);
	struct placement placement = installing->injection.placement;

	for (const struct gate *gate = list->gates; gate < list->gates + list->count; gate++) {
		placement.address = gate->span.start;

		SCOPED struct gate_header *ours =
			gate_file_build(elf, &installing->detours, &placement).header;

		if (ours && ours->fingerprint == gate->header->fingerprint)
			return gate;
	}
	return NULL;
}

/* `detours.all` is to be freed either way. */
static struct error *prepare(struct installing *installing, struct gates *gates,
			     const struct mapped_module *modules, size_t count,
			     const struct mapped_module *allocator)
{
	uint64_t code = allocator->bias + allocator->module->segments->address;

	*installing = (struct installing){ .gates = gates };
	installing->injection = (struct injection){
		.process = &gates->process,
		.memory = gates->memory,
		.modules = modules,
		.module_count = count,
		.allocator = allocator,
		.detours = &installing->detours,
		.placement.state = gate_list_state(&gates->list),
		.placement.bias = allocator->bias,
		.placement.inode = maps_code_inode(&gates->process, code),
	};
	if (!installing->injection.placement.inode)
		return error_process_gone(&gates->process);

	struct error *error =
		detours_plan(allocator->module, &installing->detours) ?: check_code(installing);

	if (error)
		return error;
	installing->gate = find_gate(installing);
	if (!installing->gate && gates->list.count == MAX_GATES)
		return refusal("pid %d has had %d gates already", gates->process.pid, MAX_GATES);
	return NULL;
}

static struct error *check_process(const struct process *process)
{
	struct thread_status status = process_thread_status(process);

	if (status.state == 'T')
		return error_new("Let it go on first, with `kill -CONT`. " WITHOUT_FAST,
				 "pid %d is stopped", process->pid);
	if (status.has_shadow_stack)
		return refusal("pid %d has a shadow stack", process->pid);
	return pause_obstacle(process);
}

struct error *gates_vet(struct gates *gates, const struct mapped_module *modules, size_t count)
{
	struct error *error = check_process(&gates->process);

	for (size_t i = 0; i < count && !error; i++) {
		struct installing installing;

		if (!module_allocator(modules[i].module)->name)
			continue;
		error = prepare(&installing, gates, modules, count, &modules[i]);
		if (!error && !installing.gate)
			error = injection_obstacle(&installing.injection);
		free(installing.detours.all);
	}
	return error;
}

static struct error *inject_gate(struct installing *installing)
{
	struct gates *gates = installing->gates;
	struct error *error =
		check_process(&gates->process) ?: injection_run(installing->injection);

	if (error)
		return error;
	read_list(gates);
	installing->injection.placement.state = gate_list_state(&gates->list);
	installing->gate = find_gate(installing);
	return installing->gate ? NULL : error_process_gone(&gates->process);
}

/* An older gate for the same allocator makes way. */
static struct error *redirect(struct pause *pause, void *context)
{
	const struct installing *installing = context;
	const struct gates *gates = installing->gates;
	const struct gate_header *ours = installing->gate->header;
	struct error *error = pause_all(pause) ?: check_code(installing);
	bool written = true;

	if (error)
		return error;
	for (size_t i = 0; i < gates->list.count; i++) {
		const struct gate *other = &gates->list.gates[i];

		if (other->header != ours && other->has_allocator &&
		    other->header->inode == ours->inode)
			written &= patches_remove(gates->memory, other->header, PATCHES_AT_SITES);
	}
	return written && patches_apply(gates->memory, ours) ? NULL
							     : cannot_write_code(&gates->process);
}

static bool is_installed(const struct gates *gates, const struct gate *gate)
{
	return CONTAINS(gates->installed, gates->installed_count, gate->span.start);
}

static struct error *open_probe(struct gates *gates, const struct gate *gate,
				struct gate_probe *probe)
{
	const struct mapping mapping = { gate->span.start, gate->span.end, .inode = gate->inode,
					 .path = "" };

	*probe = (struct gate_probe){ mapping_open(&gates->process, &mapping),
				      gate->header->probe_offset, gate->span.start };
	if (probe->file < 0 && memory_is_gone(gates->memory))
		return error_process_gone(&gates->process);
	if (probe->file < 0)
		return error_new("Run allocbpf as root, with sudo.",
				 "cannot open the gate of pid %d", gates->process.pid);
	if (!is_installed(gates, gate) && gates->installed_count < MAX_GATES)
		gates->installed[gates->installed_count++] = gate->span.start;
	return NULL;
}

struct error *gates_install(struct gates *gates, const struct mapped_module *modules, size_t count,
			    const struct mapped_module *allocator, struct gate_probe *probe)
{
	struct installing installing;

	read_list(gates);

	struct error *error = prepare(&installing, gates, modules, count, allocator);

	if (!error && !installing.gate)
		error = inject_gate(&installing);
	if (!error)
		unwinders_announce(&gates->process, gates->memory, modules, count, installing.gate);
	if (!error && !patches_all_present(gates->memory, installing.gate->header))
		error = pause_run(&gates->process, redirect, &installing);
	free(installing.detours.all);
	error = error ?: open_probe(gates, installing.gate, probe);
	/* The file may have been loaded anew just before it got its jumps, so this is repeated. */
	gates->modules_when_announced = 0;
	if (!error)
		gates_update(gates, modules, count);
	return error;
}

struct error *gates_start(struct gates *gates, uint64_t mean)
{
	if (!gates->session)
		gates->session = session_begin(gates->memory, gate_list_state(&gates->list), mean);
	return gates->session ? NULL : error_process_gone(&gates->process);
}

struct error *gates_restore(struct gates *gates)
{
	read_list(gates);
	if (gate_list_state(&gates->list))
		session_end(gates->memory, gate_list_state(&gates->list));
	gates->session = gates->installed_count = gates->modules_when_announced = 0;

	struct error *error = removal_run(&gates->process, gates->memory, &gates->list);

	if (!error || !memory_is_gone(gates->memory))
		return error;
	error_destroy(error);
	return NULL;
}

bool gates_are_in_use(const struct gates *gates)
{
	return gate_list_has_jumps(&gates->list, gates->memory);
}

bool process_is_gated(const struct process *process)
{
	if (!process_has_gate(process))
		return false;

	SCOPED_MEMORY struct memory *memory = memory_open(process);
	SCOPED_GATES struct gate_list list = gate_list_read(process, memory);

	return gate_list_has_jumps(&list, memory);
}

bool gates_exist(const struct gates *gates)
{
	return gates->list.count;
}

bool gates_are_shared(const struct gates *gates, const struct gates *other)
{
	uint64_t state = gate_list_state(&gates->list);

	return state && other->session && session_current(gates->memory, state) == other->session;
}

/* A file that has been unloaded, or loaded anew, has none. */
static bool has_jumps(const struct gates *gates, const struct gate *gate)
{
	for (size_t i = 0; i < gate->header->patch_count; i++)
		if (patch_is_in_code(gates->memory, &patches_of(gate->header)[i], PATCHES_AT_SITES))
			return true;
	return false;
}

void gates_update(struct gates *gates, const struct mapped_module *modules, size_t count)
{
	const struct gate_list *list = &gates->list;
	bool is_done = true;

	if (gates->modules_when_announced == count)
		return;
	for (const struct gate *gate = list->gates; gate < list->gates + list->count; gate++)
		if (is_installed(gates, gate) && has_jumps(gates, gate))
			is_done &= unwinders_announce(&gates->process, gates->memory, modules,
						      count, gate);
	gates->modules_when_announced = is_done ? count : 0;
}

static void forget_installed(struct gates *gates, const struct gate *gate)
{
	for (size_t i = gates->installed_count; i--;)
		if (gates->installed[i] == gate->span.start)
			gates->installed[i] = gates->installed[--gates->installed_count];
}

bool gates_notice_reload(struct gates *gates, const struct mapped_module *allocator)
{
	const struct gate_list *list = &gates->list;
	const struct gate *end = list->gates + list->count;
	uint64_t code = allocator->bias + allocator->module->segments->address, inode;
	size_t count_before = gates->installed_count;

	/* This is the usual case, and spares a reading of the process's maps. */
	for (const struct gate *gate = list->gates; gate < end; gate++)
		if (gate->header->code - code < allocator->module->segments->size &&
		    has_jumps(gates, gate))
			return false;
	inode = maps_code_inode(&gates->process, code);
	for (const struct gate *gate = list->gates; gate < end; gate++)
		if (gate->header->inode == inode && !has_jumps(gates, gate))
			forget_installed(gates, gate);
	return gates->installed_count < count_before && !memory_is_gone(gates->memory);
}

bool gates_are_disturbed(const struct gates *gates)
{
	const struct gate_list *list = &gates->list;
	bool disturbed = gates->session && !gates_are_shared(gates, gates);

	for (const struct gate *gate = list->gates; gate < list->gates + list->count; gate++)
		disturbed |=
			is_installed(gates, gate) &&
			!patches_all_present(gates->memory, gate->header) &&
			maps_code_inode(&gates->process, gate->header->code) == gate->header->inode;
	return disturbed && !memory_is_gone(gates->memory);
}
