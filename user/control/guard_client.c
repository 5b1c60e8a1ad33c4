#include "user/control/guard_client.h"

#include "user/allocators/detect.h"
#include "user/arch/instruction.h"
#include "user/control/probed_files.h"
#include "user/gate/gate_list.h"
#include "user/guard/copied_jumps.h"
#include "user/remote/memory.h"

#include <string.h>

/* The process tree of the probes that every process takes. */
#define EVERYONE 0

struct error *guarding_start(struct tracer *tracer)
{
	const struct capture_options *options = &tracer->options.capture;

	if (!options->heap && !options->gates)
		return NULL;
	return guard_start(options->verbose, &tracer->guard)
		       ?: tracer_await(tracer, guard_fd(tracer->guard), false);
}

void guarding_finish(struct tracer *tracer)
{
	guard_finish(tracer->guard, tracer->options.warn);
	tracer->guard = NULL;
}

static struct guarding *guarding_of(struct tracer *tracer, struct attached *attached)
{
	if (attached->guarding)
		return attached->guarding;
	guard_claim(&attached->target->process);
	attached->guarding = NEW(struct guarding);
	attached->guarding->process = (struct guarded_process){
		.tree = ++tracer->last_tree,
		.pid = attached->target->process.pid,
		.is_gated = attached->heap.gated,
		.children_need_probes = tracer->anchor_of_all.thread && !attached->heap.gated,
	};
	return attached->guarding;
}

static struct probed_file *note_file(struct guarding *guarding, const struct guarded_file *identity,
				     const char *path, const struct module *owner)
{
	struct probed_file *file = guarding->files, *end = file + guarding->file_count;

	while (file < end && !guarded_files_are_one(&file->identity, identity))
		file++;
	if (file == end)
		*(file = APPEND(guarding->files, guarding->file_count)) =
			(struct probed_file){ .path = xstrdup(path) };
	file->identity = *identity;
	file->is_displaced = false;
	file->owner = owner->status.st_ino;
	guarding->needs_review = true;
	return file;
}

static struct guarded_file identity_of(const struct mapped_module *mapped, bool has_jumps)
{
	const struct module *module = mapped->module;

	return (struct guarded_file){
		.inode = module->status.st_ino,
		.size = module->status.st_size,
		.address = mapped->bias + module->segments->address - module->segments->file_offset,
		.changed = { UINT64_MAX, 0 },
		.has_jumps = has_jumps,
	};
}

static void widen(struct span *span, uint64_t start, uint64_t length)
{
	*span = (struct span){ MIN(span->start, start), MAX(span->end, start + length) };
}

static struct error *watch(struct tracer *tracer, struct attached *attached,
			   const struct mapped_module *mapped, const struct module *owner,
			   bool has_jumps, const struct change *changes, size_t count)
{
	struct guarded_file identity = identity_of(mapped, has_jumps);
	SCOPED struct signature *signatures = NULL;
	size_t made = signatures_make(mapped->module->fd, changes, count, &signatures);

	if (!made)
		return NULL;
	for (size_t i = 0; i < made; i++)
		widen(&identity.changed, signatures[i].file_offset, signatures[i].length);

	struct guarding *guarding = guarding_of(tracer, attached);
	struct error *error =
		guard_watch(tracer->guard, &guarding->process, &identity, signatures, made);
	struct probed_file *file = note_file(guarding, &identity, mapped->module->name.path, owner);

	for (size_t i = 0; i < made && !has_jumps; i++)
		probed_file_add_witness(file, &signatures[i]);
	if (has_jumps) {
		free(file->jumps);
		file->jumps = signature_set_create(signatures, made);
	}
	if (error || has_jumps || !tracer->anchor_of_all.thread)
		return error;
	/* A new process has the breakpoints before it has been found. */
	return guard_watch(tracer->guard,
			   &(struct guarded_process){ EVERYONE, .children_need_probes = true },
			   &identity, signatures, made);
}

struct error *guarding_expect_breakpoints(struct tracer *tracer, struct attached *attached,
					  const struct mapped_module *mapped,
					  const struct sites *sites, const struct module *owner)
{
	SCOPED struct change *changes = NEW_ARRAY(struct change, sites->count);

	for (size_t i = 0; i < sites->count; i++)
		changes[i] =
			(struct change){ sites->all[i].file_offset, 1, .bytes = { BREAKPOINT } };
	return watch(tracer, attached, mapped, owner, false, changes, sites->count);
}

/* Forks are followed from before the first jump is written. */
struct error *guarding_expect_gate(struct tracer *tracer, struct attached *attached,
				   const struct mapped_module *allocator, bool *is_in_place)
{
	const struct allocator_probes *probes = module_allocator(allocator->module);
	struct guarding *guarding = guarding_of(tracer, attached);
	struct guarded_file identity = identity_of(allocator, true);

	for (size_t i = 0; i < probes->function_count; i++)
		widen(&identity.changed,
		      allocator->bias + probes->functions[i].span.start - identity.address, 1);

	struct placing placing = placing_of(attached, &identity);

	*is_in_place = !probes->function_count || !placing_is_displaced(&placing);
	if (!*is_in_place)
		note_file(guarding, &identity, allocator->module->name.path, allocator->module);
	return guard_watch(tracer->guard, &guarding->process, &identity, NULL, 0);
}

struct error *guarding_note_gate(struct tracer *tracer, struct attached *attached,
				 const struct mapped_module *allocator)
{
	const struct guarded_file identity = identity_of(allocator, true);
	SCOPED_MEMORY struct memory *memory = memory_open(&attached->target->process);
	SCOPED struct change *changes = NULL;
	struct gate_list list = { 0 };
	size_t count = 0;

	gate_list_read(&list, &attached->target->process, memory);
	for (const struct gate *gate = list.gates; gate < list.gates + list.count; gate++) {
		if (gate->header->inode != identity.inode ||
		    !patches_all_present(memory, gate->header))
			continue;
		for (size_t i = 0; i < gate->header->patch_count; i++) {
			const struct patch *patch = &patches_of(gate->header)[i];
			struct change *change = APPEND(changes, count);

			*change = (struct change){ patch->address - identity.address, patch->length,
						   .is_inert = patch_is_trampoline(patch),
						   .reach = patch_reach(gate->header, patch) };
			memcpy(change->bytes, patch->changed, patch->length);
		}
	}
	gate_list_clear(&list);
	return watch(tracer, attached, allocator, allocator->module, true, changes, count);
}

static void act_on(struct tracer *tracer, struct attached *attached, const struct notice *notice)
{
	struct guarding *guarding = attached->guarding;

	for (size_t i = 0; i < guarding->file_count; i++) {
		struct probed_file *file = &guarding->files[i];

		if (file->identity.inode != notice->inode)
			continue;
		if (notice->kind == NOTICE_COPIED)
			probed_file_report(tracer, attached, file, "copied");
		else if (notice->kind == NOTICE_DISCARDED)
			probed_file_unprobe(tracer, attached, file, "discarded pages of");
		else
			probed_file_unprobe(tracer, attached, file, "moved or rewritten");
		guarding->needs_review = true;
	}
}

void guarding_stop_sharing(struct tracer *tracer, pid_t rewriter)
{
	struct links links = { 0 };
	size_t probed = 0;

	if (!tracer->anchor_of_all.thread)
		return;
	tracer->anchor_of_all = (struct anchor){ 0 };
	for (size_t i = 0; i < tracer->attached_count; i++) {
		if (tracer->attached[i]->tried_count)
			guarding_count_gap(tracer, tracer->attached[i]);
		probing_take_links(tracer->attached[i], &links);
	}
	everywhere_take_unused(tracer, &links);
	links_close(&links);
	/* Only now, as this lets the held threads go on. */
	guard_retire(tracer->guard, EVERYONE);
	for (size_t i = 0; i < tracer->attached_count; i++) {
		guarding_retire(tracer, tracer->attached[i]);
		if (tracer->attached[i]->heap.wanted && ++probed > MAX_PROBED_PROCESSES)
			probing_give_up(tracer, tracer->attached[i]);
	}
	tracer->options.warn(error_new(
		"Heap views that had begun are lossy. To avoid that, use --comm or --cgroup.",
		"pid %d rewrites an allocator's code, so from now on each process has probes of "
		"its own, and at most %d have a heap view",
		rewriter, MAX_PROBED_PROCESSES));
}

/* Breakpoints are not safe without it. */
static void carry_on_without_guard(struct tracer *tracer)
{
	tracer->options.warn(error_new("Start allocbpf again.",
				       "allocbpf's guard has been killed, so the heap's probes "
				       "are taken off"));
	for (size_t i = 0; i < tracer->attached_count; i++)
		if (tracer->attached[i]->guarding)
			guarding_count_gap(tracer, tracer->attached[i]);
	for (size_t i = 0; i < tracer->attached_count; i++)
		if (tracer->attached[i]->guarding)
			probing_give_up(tracer, tracer->attached[i]);
	guarding_finish(tracer);
}

void guarding_listen(struct tracer *tracer)
{
	struct notice notice;

	while (tracer->guard && guard_take_notice(tracer->guard, &notice)) {
		if (notice.kind == NOTICE_FAILURE)
			tracer->options.warn(error_new(notice.remedy, "%s", notice.cause));
		if (notice.kind == NOTICE_UNPROBED)
			guarding_stop_sharing(tracer, notice.pid);
		for (size_t i = 0; i < tracer->attached_count; i++) {
			struct attached *attached = tracer->attached[i];

			if (attached->guarding && attached->guarding->process.tree == notice.tree)
				act_on(tracer, attached, &notice);
		}
	}
	if (tracer->guard && guard_has_ended(tracer->guard))
		carry_on_without_guard(tracer);
}

void tracer_await_guard(struct tracer *tracer)
{
	if (tracer->guard)
		guard_catch_up(tracer->guard);
	guarding_listen(tracer);
}

bool tracer_retry_stray(struct tracer *tracer, pid_t thread)
{
	if (!tracer->options.heap.gated || !copied_jump_is_possible(thread))
		return false;
	tracer_await_guard(tracer);
	for (size_t i = 0; i < tracer->attached_count; i++) {
		const struct guarding *guarding = tracer->attached[i]->guarding;

		for (size_t j = 0; guarding && j < guarding->file_count; j++) {
			const struct probed_file *file = &guarding->files[j];

			if (file->jumps &&
			    copied_jump_retry((struct jumps){ file->jumps, file->identity.address },
					      thread))
				return true;
		}
	}
	return false;
}

void guarding_retire(struct tracer *tracer, struct attached *attached)
{
	struct guarding *guarding = attached->guarding;

	if (!guarding)
		return;
	if (tracer->guard)
		guard_retire(tracer->guard, guarding->process.tree);
	guard_release(&attached->target->process);
	while (guarding->file_count)
		probed_file_deinit(&guarding->files[--guarding->file_count]);
	free(guarding->files);
	free(guarding);
	attached->guarding = NULL;
}
