#include "user/control/gate_probes.h"

#include "user/control/guard_client.h"
#include "user/gate/gates.h"

static bool belong_to_another(const struct tracer *tracer, const struct gates *gates)
{
	for_each_target(other, tracer)
		if (other->gate.gates && gates_are_shared(gates, other->gate.gates))
			return true;
	return false;
}

static struct error *open_gates(struct target *target)
{
	struct gates *gates = NULL;
	struct error *error = gates_open(&target->process, &gates);

	target->gate.is_borrowed = !error && belong_to_another(target->tracer, gates);
	if (!error && !target->gate.is_borrowed)
		error = gates_lock(gates)
				?: gates_vet(gates, target->code.modules, target->code.count);
	if (error || target->gate.is_borrowed)
		gates_close(gates);
	else
		target->gate.gates = gates;
	return error;
}

/* A gate keeps its probe while its allocator is unloaded. A second would count each block twice. */
static struct error *probe_once(struct target *target, const struct gate_probe *probe)
{
	struct gate_probes *gate = &target->gate;
	const struct probe_site site = { probe->offset, { { .kind = SITE_GATE } } };

	if (CONTAINS(gate->probed, gate->probed_count, probe->gate))
		return NULL;

	struct error *error = capture_probe(target->tracer->capture, target->anchor, probe->file,
					    &site, 1, &gate->links);

	if (!error)
		*APPEND(gate->probed, gate->probed_count) = probe->gate;
	return error;
}

struct error *gate_probes_place(struct target *target, const struct mapped_module *allocator)
{
	struct gate_probes *gate = &target->gate;
	struct gate_probe probe;
	bool is_in_place;
	struct error *error = guard_client_expect_gate(target, allocator, &is_in_place);

	if (!error && is_in_place && !gate->gates && !gate->is_borrowed)
		error = open_gates(target);
	if (error || !is_in_place || !gate->gates)
		return error;
	error = gates_install(gate->gates, target->code.modules, target->code.count, allocator,
			      &probe);
	if (error)
		return error;
	/* The mapping of a gate makes no record, as it is none of the target's doing. */
	target_send(target, (struct message){ .type = MESSAGE_REREAD_CODE });
	error = probe_once(target, &probe);
	close(probe.file);
	error = error ?: gates_start(gate->gates, target->heap.sample_bytes);
	return error ?: guard_client_note_gate(target, allocator);
}

void gate_probes_remove(struct target *target, struct links *links)
{
	struct gate_probes *gate = &target->gate;
	struct error *error = gate->gates ? gates_restore(gate->gates) : NULL;

	if (error)
		target->tracer->options.warn(
			error_remedy(error,
				     "Its gate is idle, but still in place. Take it out with "
				     "`allocbpf restore -p %d`.",
				     target->process.pid));
	links_take(links, &gate->links);
	gates_close(gate->gates);
	free(gate->probed);
	*gate = (struct gate_probes){ 0 };
}

struct error *gate_probes_conflict(const struct target *target)
{
	const struct process *process = &target->process;

	if (!process_is_gated(process))
		return NULL;
	return error_remedy(error_new("",
				      "pid %d has the gate of a --fast in place, so some blocks "
				      "may count twice or not at all",
				      process->pid),
			    "Use --fast, or first take the gate out with `allocbpf restore -p %d`.",
			    process->pid);
}

bool gate_probes_notice_tampering(struct target *target)
{
	struct gate_probes *gate = &target->gate;

	if (!gate->gates || gate->was_disturbed || !gates_are_disturbed(gate->gates))
		return false;
	gate->was_disturbed = true;
	target->tracer->options.warn(error_new(
		"Leaks in this report may be false. End the other tool, and attach again.",
		"another tool has changed the gate of pid %d, or put a probe on its jumps",
		target->process.pid));
	return true;
}
