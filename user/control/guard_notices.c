#include "user/control/guard_notices.h"

#include "user/control/probed_files.h"
#include "user/control/probes.h"
#include "user/guard/copied_jumps.h"
#include "user/remote/ptrace.h"

static void act_on(struct target *target, const struct notice *notice)
{
	struct probed_files *guarded = target->guarded;

	for (size_t i = 0; i < guarded->file_count; i++) {
		struct probed_file *file = &guarded->files[i];

		if (file->identity.inode != notice->inode)
			continue;
		if (notice->kind == NOTICE_COPIED)
			probed_file_report(target, file, "copied");
		else if (notice->kind == NOTICE_DISCARDED)
			probed_file_unprobe(target, file, "discarded pages of");
		else
			probed_file_unprobe(target, file, "moved or rewritten");
		guarded->needs_review = true;
	}
}

/* Breakpoints are not safe without it. */
static void carry_on_without_guard(struct tracer *tracer)
{
	tracer->options.warn(error_new("Start allocbpf again.",
				       "allocbpf's guard has been killed, so the heap's probes "
				       "are taken off"));
	for_each_target(target, tracer)
		if (target->guarded)
			target_count_gap(target);
	for_each_target(target, tracer)
		if (target->guarded)
			probes_give_up(target);
	guard_finish(tracer->guard, tracer->options.warn);
	tracer->guard = NULL;
}

void guard_notices_handle(struct tracer *tracer)
{
	struct notice notice;

	while (tracer->guard && guard_take_notice(tracer->guard, &notice)) {
		if (notice.kind == NOTICE_FAILURE)
			tracer->options.warn(error_new(notice.remedy, "%s", notice.cause));
		if (notice.kind == NOTICE_UNPROBED)
			probes_stop_sharing(tracer, notice.pid);
		for_each_target(target, tracer)
			if (target->guarded && target->guarded->process.tree == notice.tree)
				act_on(target, &notice);
	}
	if (tracer->guard && guard_has_ended(tracer->guard))
		carry_on_without_guard(tracer);
}

void tracer_await_guard(struct tracer *tracer)
{
	if (tracer->guard)
		guard_catch_up(tracer->guard);
	guard_notices_handle(tracer);
}

bool tracer_retry_copied_jump(struct tracer *tracer, pid_t thread)
{
	if (!tracer->options.heap.gated ||
	    !thread_faulted_at_pc(thread, &(struct thread_state){ 0 }))
		return false;
	tracer_await_guard(tracer);
	for_each_target(target, tracer) {
		const struct probed_files *guarded = target->guarded;

		for (size_t j = 0; guarded && j < guarded->file_count; j++) {
			const struct probed_file *file = &guarded->files[j];

			if (file->jumps &&
			    copied_jump_retry((struct jumps){ file->jumps, file->identity.address },
					      thread))
				return true;
		}
	}
	return false;
}
