#include "user/control/gate_probes.h"

#include "user/control/guard_client.h"
#include "user/gate/gates.h"
#include "user/gate/inside/layout.h"

struct gate_probes {
	struct gates *gates; /* NULL for a child of vfork, which goes through its parent's */
	struct links links;
	uint64_t probed[MAX_GATES]; /* the addresses of the gates that the links are for */
	size_t probed_count;
	bool was_disturbed;
};

static bool belong_to_another(const struct tracer *tracer, const struct gates *gates)
{
	for_each_target(target, tracer) {
		const struct gate_probes *other = target->gate;

		if (other && other->gates && gates_are_shared(gates, other->gates))
			return true;
	}
	return false;
}

static struct error *begin(struct target *target)
{
	struct gates *gates = NULL;
	struct error *error = gates_open(&target->process, &gates);
	bool is_borrowed = !error && belong_to_another(target->tracer, gates);

	if (!error && !is_borrowed)
		error = gates_lock(gates)
				?: gates_vet(gates, target->code.modules, target->code.count);
	if (error || is_borrowed)
		gates_close(gates);
	if (error)
		return error;
	target->gate = NEW(struct gate_probes);
	*target->gate = (struct gate_probes){ .gates = is_borrowed ? NULL : gates };
	return NULL;
}

/* A gate keeps its probe while its allocator is unloaded. A second would count each block twice. */
static struct error *probe_once(const struct target *target, const struct gate_probe *probe)
{
	struct gate_probes *gate = target->gate;
	const struct probe_site site = { probe->offset, { { .kind = SITE_GATE } } };

	for (size_t i = 0; i < gate->probed_count; i++)
		if (gate->probed[i] == probe->gate)
			return NULL;

	struct error *error = capture_probe(target->tracer->capture, target->anchor, probe->file,
					    &site, 1, &gate->links);

	if (!error && gate->probed_count < MAX_GATES)
		gate->probed[gate->probed_count++] = probe->gate;
	return error;
}

static struct error *install(struct gate_probes *gate, struct target *target,
			     const struct mapped_module *allocator)
{
	struct gate_probe probe;
	struct error *error = gates_install(gate->gates, target->code.modules, target->code.count,
					    allocator, &probe);

	if (error)
		return error;

	/* The mapping of a gate makes no record, as it is none of the target's doing. */
	target_send(target, (struct message){ .type = MESSAGE_REREAD_CODE });
	error = probe_once(target, &probe);
	close(probe.file);
	return error ?: gates_start(gate->gates, target->heap.sample_bytes);
}

struct error *gate_probes_place(struct target *target, const struct mapped_module *allocator)
{
	bool is_in_place;
	struct error *error = guard_client_expect_gate(target, allocator, &is_in_place);

	if (!error && is_in_place && !target->gate)
		error = begin(target);
	if (error || !is_in_place || !target->gate->gates)
		return error;
	return install(target->gate, target, allocator)
		       ?: guard_client_note_gate(target, allocator);
}

bool gate_probes_notice_reload(struct target *target, const struct mapped_module *allocator)
{
	return target->gate && target->gate->gates && module_allocator(allocator->module)->name &&
	       gates_notice_reload(target->gate->gates, allocator);
}

void gate_probes_update(const struct target *target)
{
	if (target->gate && target->gate->gates)
		gates_update(target->gate->gates, target->code.modules, target->code.count);
}

void gate_probes_remove(struct target *target, struct links *links)
{
	struct gate_probes *gate = target->gate;

	if (!gate)
		return;

	struct error *error = gate->gates ? gates_restore(gate->gates) : NULL;

	if (error)
		target->tracer->options.warn(
			error_remedy(error,
				     "Its gate is idle, but still in place. Take it out with "
				     "`allocbpf restore -p %d`.",
				     target->process.pid));
	links_take(links, &gate->links);
	gates_close(gate->gates);
	free(gate);
	target->gate = NULL;
}

void gate_probes_take_links(struct target *target, struct links *links)
{
	if (!target->gate)
		return;
	links_take(links, &target->gate->links);
	target->gate->probed_count = 0;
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
	struct gate_probes *gate = target->gate;

	if (!gate || !gate->gates || gate->was_disturbed || !gates_are_disturbed(gate->gates))
		return false;
	gate->was_disturbed = true;
	target->tracer->options.warn(error_new(
		"Leaks in this report may be false. End the other tool, and attach again.",
		"another tool has changed the gate of pid %d, or put a probe on its jumps",
		target->process.pid));
	return true;
}
