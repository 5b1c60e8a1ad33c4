#include "user/control/gate_probes.h"

#include "user/allocators/detect.h"
#include "user/base/clock.h"
#include "user/control/guard_client.h"
#include "user/gate/gates.h"
#include "user/gate/inside/layout.h"

struct gating {
	struct tracer *tracer;
	struct gates *gates; /* NULL for a child of vfork, which goes through its parent's */
	struct links links;
	uint64_t probed[MAX_GATES]; /* the addresses of the gates that the links are for */
	size_t probed_count;
	bool was_disturbed;
};

static bool are_anothers(const struct tracer *tracer, const struct gates *gates)
{
	for (size_t i = 0; i < tracer->attached_count; i++) {
		const struct gating *other = tracer->attached[i]->gating;

		if (other && other->gates && gates_are_shared(gates, other->gates))
			return true;
	}
	return false;
}

static struct error *begin(struct tracer *tracer, struct attached *attached)
{
	struct gates *gates = NULL;
	struct error *error = gates_open(&attached->target->process, &gates);
	bool is_guest = !error && are_anothers(tracer, gates);

	if (!error && !is_guest)
		error = gates_lock(gates)
				?: gates_vet(gates, attached->mapped, attached->mapped_count);
	if (error || is_guest)
		gates_close(gates);
	if (error)
		return error;
	attached->gating = NEW(struct gating);
	*attached->gating = (struct gating){ .tracer = tracer, .gates = is_guest ? NULL : gates };
	return NULL;
}

/* The mapping of a gate makes no record, as it is none of the target's doing. */
static void read_code(struct targets *targets, void *context)
{
	struct target *target = context;

	if (target->image)
		code_map_read(&target->code, now());
}

/* A gate keeps its probe while its allocator is unloaded. A second would count each block twice. */
static struct error *probe_once(struct gating *gating, struct anchor anchor,
				const struct gate_probe *probe)
{
	const struct probe_site site = { probe->offset, { { .kind = SITE_GATE } } };

	for (size_t i = 0; i < gating->probed_count; i++)
		if (gating->probed[i] == probe->gate)
			return NULL;

	struct error *error = capture_probe(gating->tracer->capture, anchor, probe->file, &site, 1,
					    &gating->links);

	if (!error && gating->probed_count < MAX_GATES)
		gating->probed[gating->probed_count++] = probe->gate;
	return error;
}

static struct error *install(struct gating *gating, struct attached *attached,
			     const struct mapped_module *allocator)
{
	struct gate_probe probe;
	struct error *error = gates_install(gating->gates, attached->mapped, attached->mapped_count,
					    allocator, &probe);

	if (error)
		return error;

	drain_call(gating->tracer->drain, read_code, attached->target);
	error = probe_once(gating, attached->anchor, &probe);
	close(probe.file);
	return error ?: gates_start(gating->gates, attached->heap.sample_bytes);
}

struct error *gating_place(struct tracer *tracer, struct attached *attached,
			   const struct mapped_module *allocator)
{
	bool is_in_place;
	struct error *error = guarding_expect_gate(tracer, attached, allocator, &is_in_place);

	if (!error && is_in_place && !attached->gating)
		error = begin(tracer, attached);
	if (error || !is_in_place || !attached->gating->gates)
		return error;
	return install(attached->gating, attached, allocator)
		       ?: guarding_note_gate(tracer, attached, allocator);
}

bool gating_notice_reload(struct attached *attached, const struct mapped_module *allocator)
{
	return attached->gating && attached->gating->gates &&
	       module_allocator(allocator->module)->name &&
	       gates_notice_reload(attached->gating->gates, allocator);
}

void gating_update(const struct attached *attached)
{
	if (attached->gating && attached->gating->gates)
		gates_update(attached->gating->gates, attached->mapped, attached->mapped_count);
}

void gating_remove(struct attached *attached, struct links *links)
{
	struct gating *gating = attached->gating;

	if (!gating)
		return;

	struct error *error = gating->gates ? gates_restore(gating->gates) : NULL;

	if (error)
		gating->tracer->options.warn(
			error_remedy(error,
				     "Its gate is idle, but still in place. Take it out with "
				     "`allocbpf restore -p %d`.",
				     attached->target->process.pid));
	links_take(links, &gating->links);
	gates_close(gating->gates);
	free(gating);
	attached->gating = NULL;
}

void gating_take_links(struct attached *attached, struct links *links)
{
	if (!attached->gating)
		return;
	links_take(links, &attached->gating->links);
	attached->gating->probed_count = 0;
}

struct error *gating_obstruction(const struct attached *attached)
{
	const struct process *process = &attached->target->process;

	if (!process_is_gated(process))
		return NULL;
	return error_remedy(error_new("",
				      "pid %d has the gate of a --fast in place, so some blocks "
				      "may count twice or not at all",
				      process->pid),
			    "Use --fast, or first take the gate out with `allocbpf restore -p %d`.",
			    process->pid);
}

uint64_t gating_dropped(struct attached *attached)
{
	struct gating *gating = attached->gating;

	if (!gating || !gating->gates || gating->was_disturbed ||
	    !gates_are_disturbed(gating->gates))
		return 0;
	gating->was_disturbed = true;
	gating->tracer->options.warn(error_new(
		"Leaks in this report may be false. End the other tool, and attach again.",
		"another tool has changed the gate of pid %d, or put a probe on its jumps",
		attached->target->process.pid));
	return 1;
}
