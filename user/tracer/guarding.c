#include "user/tracer/guarding.h"

#include "user/binary/x86_64.h"
#include "user/gate/memory.h"
#include "user/gate/survey.h"
#include "user/guard/guard.h"
#include "user/process/maps.h"

#include <string.h>

/* The family of the probes that every process takes. */
#define EVERYONE 0

/* A probed site that stands for all those in its page, which can only be discarded as a whole. */
struct witness {
	uint64_t file_offset;
	uint8_t original;
};

/* A file in whose code a target has breakpoints or jumps, or would have. */
struct probed_file {
	struct guarded_file identity;
	char *path;
	uint64_t owner;	   /* the inode of the module whose links hold those probes */
	bool is_displaced; /* its probes are off, as they could not stay in its code */
	bool has_warned;
	struct witness *witnesses;
	size_t witness_count;
};

struct guarding {
	struct guarded_process process;
	struct probed_file *files;
	size_t file_count;
	uint64_t generation; /* of the target's code, at the last review */
	bool needs_review;
};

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
		.family = ++tracer->last_family,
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

static void file_deinit(struct probed_file *file)
{
	free(file->path);
	free(file->witnesses);
}

static void add_witness(struct probed_file *file, const struct signature *signature)
{
	for (size_t i = 0; i < file->witness_count; i++)
		if (file->witnesses[i].file_offset / PAGE_BYTES ==
		    signature->file_offset / PAGE_BYTES)
			return;
	*APPEND(file->witnesses, file->witness_count) =
		(struct witness){ signature->file_offset, signature->original[CONTEXT_BYTES] };
}

void guarding_forget_sites(struct attached *attached, const struct module *owner)
{
	for (size_t i = 0; attached->guarding && i < attached->guarding->file_count; i++)
		if (attached->guarding->files[i].owner == owner->status.st_ino)
			attached->guarding->files[i].witness_count = 0;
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
		add_witness(file, &signatures[i]);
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
		changes[i] = (struct change){ sites->all[i].file_offset, 1, { BREAKPOINT }, false };
	return watch(tracer, attached, mapped, owner, false, changes, sites->count);
}

/* How a process has the changed part of a file mapped. */
struct placing {
	const struct guarded_file *file;
	const struct process *process;
	bool is_mapped;	   /* any part of the file */
	uint64_t in_place; /* the bytes that are in mappings where the kernel places uprobes */
	uint64_t address;
};

static void measure_placing(void *context, const struct mapping *mapping)
{
	struct placing *placing = context;
	struct span changed = placing->file->changed;
	uint64_t start = MAX(changed.start, mapping->file_offset);
	uint64_t end = MIN(changed.end, mapping->file_offset + (mapping->end - mapping->start));

	if (mapping->inode != placing->file->inode)
		return;
	placing->is_mapped =
		placing->is_mapped || guarded_file_is_in(placing->file, placing->process, mapping);
	if (start >= end || mapping->shared || mapping->writable)
		return;
	placing->in_place += end - start;
	if (mapping->executable && !placing->address)
		placing->address = mapping->start - mapping->file_offset;
}

static struct placing placing_of(const struct attached *attached, const struct guarded_file *file)
{
	struct placing placing = { .file = file, .process = &attached->target->process };

	maps_visit(&attached->target->process, measure_placing, &placing);
	return placing;
}

static bool is_displaced(const struct placing *placing)
{
	const struct span *changed = &placing->file->changed;

	return placing->is_mapped && placing->in_place < changed->end - changed->start;
}

/* Forks are followed from before the first jump is written. */
struct error *guarding_expect_gate(struct tracer *tracer, struct attached *attached,
				   const struct mapped_module *allocator, bool *is_in_place)
{
	const struct allocator_probes *probes = &module_landmarks(allocator->module)->allocator;
	struct guarding *guarding = guarding_of(tracer, attached);
	struct guarded_file identity = identity_of(allocator, true);

	for (size_t i = 0; i < probes->function_count; i++)
		widen(&identity.changed,
		      allocator->bias + probes->functions[i].span.start - identity.address, 1);

	struct placing placing = placing_of(attached, &identity);

	*is_in_place = !probes->function_count || !is_displaced(&placing);
	if (!*is_in_place)
		note_file(guarding, &identity, allocator->module->name.path, allocator->module);
	return guard_watch(tracer->guard, &guarding->process, &identity, NULL, 0);
}

struct error *guarding_note_gate(struct tracer *tracer, struct attached *attached,
				 const struct mapped_module *allocator)
{
	const struct guarded_file identity = identity_of(allocator, true);
	SCOPED_FD int memory = memory_open(&attached->target->process);
	SCOPED struct change *changes = NULL;
	struct survey survey = { 0 };
	size_t count = 0;

	survey_take(&survey, &attached->target->process, memory);
	for (const struct gate *gate = survey.gates; gate < survey.gates + survey.count; gate++) {
		if (gate->header->inode != identity.inode ||
		    !patches_all_present(memory, gate->header))
			continue;
		for (size_t i = 0; i < gate->header->patch_count; i++) {
			const struct patch *patch = &patches_of(gate->header)[i];
			struct change *change = APPEND(changes, count);

			*change = (struct change){ patch->address - identity.address, patch->length,
						   .is_inert = patch_is_hop(patch) };
			memcpy(change->bytes, patch->changed, patch->length);
		}
	}
	survey_clear(&survey);
	return watch(tracer, attached, allocator, allocator->module, true, changes, count);
}

/* The image may have ended since. */
static void count_gap(struct targets *targets, void *context)
{
	const struct target *target = context;

	for (struct image *image = targets->profile->images; image; image = image->next)
		if (image->facts.serial == target->serial)
			image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE]++;
}

static void report(struct tracer *tracer, struct attached *attached, struct probed_file *file,
		   const char *deed)
{
	drain_call(tracer->drain, count_gap, attached->target);
	if (!file->has_warned)
		tracer->options.warn(error_new(
			"The heap view is lossy, and its leaks may be false. The pages view is not "
			"affected.",
			"pid %d has %s the code of %s, so calls to it may pass no probe",
			attached->target->process.pid, deed, file->path));
	file->has_warned = true;
}

static struct tried_module *find_tried(const struct attached *attached, uint64_t inode)
{
	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i].module->status.st_ino == inode)
			return &attached->tried[i];
	return NULL;
}

/* With only some of its probes left, an allocator would show false leaks. */
static void take_probes_off(struct tracer *tracer, struct attached *attached,
			    struct probed_file *file, const char *deed)
{
	struct tried_module *tried = find_tried(attached, file->owner);

	if (tried && !file->identity.has_jumps)
		links_close(&tried->links);
	guard_unprobed(tracer->guard, attached->guarding->process.family, file->identity.inode);
	if (!file->is_displaced)
		report(tracer, attached, file, deed);
	file->is_displaced = true;
}

/* Returns whether the file is still of interest. Code that is back in its place gets its
 * breakpoints again at the next update, unless it has been changed there. */
static bool review_file(struct tracer *tracer, struct attached *attached, struct probed_file *file)
{
	struct placing placing = placing_of(attached, &file->identity);
	struct tried_module *tried = find_tried(attached, file->owner);

	if (!placing.is_mapped)
		return tried;
	if (is_displaced(&placing)) {
		if (!file->is_displaced)
			take_probes_off(tracer, attached, file, "moved or rewritten");
	} else if (file->is_displaced) {
		if (tried && !attached->heap.gated)
			*tried = attached->tried[--attached->tried_count];
	} else if (placing.address && placing.address != file->identity.address) {
		file->identity.address = placing.address;
		error_destroy(guard_watch(tracer->guard, &attached->guarding->process,
					  &file->identity, NULL, 0));
	}
	return true;
}

void guarding_review(struct tracer *tracer, struct attached *attached, bool may_have_changed)
{
	struct guarding *guarding = attached->guarding;
	uint64_t generation = attached->target->shared->generation;
	size_t kept = 0;

	if (!guarding || !tracer->guard ||
	    !(may_have_changed || guarding->needs_review || generation != guarding->generation))
		return;
	guarding->generation = generation;
	guarding->needs_review = false;
	for (size_t i = 0; i < guarding->file_count; i++) {
		struct probed_file *file = &guarding->files[i];

		if (review_file(tracer, attached, file)) {
			guarding->needs_review |= file->is_displaced && !attached->heap.gated &&
						  find_tried(attached, file->owner);
			guarding->files[kept++] = *file;
		} else {
			file_deinit(file);
		}
	}
	guarding->file_count = kept;
}

static bool lacks_a_probe(int memory, const struct probed_file *file)
{
	for (size_t i = 0; i < file->witness_count; i++) {
		const struct witness *witness = &file->witnesses[i];
		uint8_t byte;

		if (memory_read(memory, file->identity.address + witness->file_offset, &byte, 1) &&
		    byte == witness->original)
			return true;
	}
	return false;
}

struct continuity {
	const struct attached *attached;
	bool is_unbroken;
};

static void check_continuity(struct targets *targets, void *context)
{
	struct continuity *continuity = context;
	const struct target *target = continuity->attached->target;

	continuity->is_unbroken = target->image && !target->anchor_gone &&
				  target->image->facts.number == continuity->attached->image;
}

/* Breakpoints also go with an exec, an exit, a dlclose or the end of the anchor. Those are ruled
 * out after the look at the memory, so that one that comes in between is not missed. */
static bool has_discarded_probes(struct tracer *tracer, const struct attached *attached, int memory,
				 const struct probed_file *file)
{
	if (!lacks_a_probe(memory, file))
		return false;

	struct placing placing = placing_of(attached, &file->identity);
	struct continuity continuity = { attached, false };

	if (!placing.is_mapped || is_displaced(&placing) ||
	    placing.address != file->identity.address || !lacks_a_probe(memory, file))
		return false;

	pid_t thread = process_live_thread(&attached->target->process);

	if (!thread ||
	    (attached->anchor.thread != EVERY_PROCESS && attached->anchor.thread != thread))
		return false;
	drain_call(tracer->drain, check_continuity, &continuity);
	return continuity.is_unbroken;
}

void guarding_check_probes(struct tracer *tracer, struct attached *attached)
{
	struct guarding *guarding = attached->guarding;

	if (!guarding || !tracer->guard || attached->heap.gated)
		return;

	SCOPED_FD int memory = memory_open(&attached->target->process);
	bool has_lost_some = false;

	for (size_t i = 0; i < guarding->file_count; i++) {
		struct probed_file *file = &guarding->files[i];
		const struct tried_module *tried = find_tried(attached, file->owner);

		if (file->is_displaced || !tried ||
		    !(tried->links.count || everywhere_is_probed(tracer, tried->module)) ||
		    !has_discarded_probes(tracer, attached, memory, file))
			continue;
		take_probes_off(tracer, attached, file, "discarded pages of");
		has_lost_some = true;
	}
	if (has_lost_some)
		guarding_review(tracer, attached, true);
}

static void act_on(struct tracer *tracer, struct attached *attached, const struct notice *notice)
{
	struct guarding *guarding = attached->guarding;

	for (size_t i = 0; i < guarding->file_count; i++) {
		struct probed_file *file = &guarding->files[i];

		if (file->identity.inode != notice->inode)
			continue;
		if (notice->kind == NOTICE_COPIED)
			report(tracer, attached, file, "copied");
		else
			take_probes_off(tracer, attached, file, "moved or rewritten");
		guarding->needs_review = true;
	}
}

/* Breakpoints are not safe without it. */
static void carry_on_without_guard(struct tracer *tracer)
{
	tracer->options.warn(error_new("Start allocbpf again.",
				       "allocbpf's guard has been killed, so the heap's probes "
				       "are taken off"));
	for (size_t i = 0; i < tracer->attached_count; i++)
		if (tracer->attached[i]->guarding)
			drain_call(tracer->drain, count_gap, tracer->attached[i]->target);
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
		for (size_t i = 0; i < tracer->attached_count; i++) {
			struct attached *attached = tracer->attached[i];

			if (attached->guarding &&
			    attached->guarding->process.family == notice.family)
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

void guarding_retire(struct tracer *tracer, struct attached *attached)
{
	struct guarding *guarding = attached->guarding;

	if (!guarding)
		return;
	if (tracer->guard)
		guard_retire(tracer->guard, guarding->process.family);
	guard_release(&attached->target->process);
	while (guarding->file_count)
		file_deinit(&guarding->files[--guarding->file_count]);
	free(guarding->files);
	free(guarding);
	attached->guarding = NULL;
}
