/* Closing the files that nothing needs any more. An open one would pin a deleted file, or the
 * mounts of a container that has gone. */
#include "user/control/internal.h"

struct sweep {
	struct tracer *tracer;
	bool needed[MAX_MODULES];
};

static void need(struct sweep *sweep, const struct module *module)
{
	if (module)
		sweep->needed[module->index] = true;
}

static void need_frame(void *context, uint64_t frame)
{
	struct sweep *sweep = context;

	if (frame_tag(frame) == FRAME_MODULE)
		sweep->needed[frame_module(frame)] = true;
}

static void mark_profile(struct sweep *sweep, const struct profile *profile)
{
	for (const struct image *image = profile->images; image; image = image->next)
		need_frame(sweep, image->facts.program);
	frame_counts_visit(profile->stacks.frames, need_frame, sweep);
}

static void mark_target(struct sweep *sweep, const struct attached *attached)
{
	struct target *target = attached->target;

	code_map_forget_unmapped(&target->code);
	target->java.modules_searched = 0;
	need(sweep, target->java.library);
	need(sweep, target->code.generated);
	for (size_t i = 0; i < target->code.seen_count; i++)
		need(sweep, target->code.seen[i].module);
	for (size_t i = 0; i < target->probed_count; i++)
		need(sweep, target->probed[i].module);
	for (size_t i = 0; i < attached->mapped_count; i++)
		need(sweep, attached->mapped[i].module);
	for (size_t i = 0; i < attached->tried_count; i++)
		need(sweep, attached->tried[i].module);
}

/* The other two threads wait meanwhile, so all of the tracer can be looked at. */
static void run_sweep(struct targets *targets, void *context)
{
	struct sweep *sweep = context;
	struct tracer *tracer = sweep->tracer;

	mark_profile(sweep, targets->profile);
	for (size_t i = 0; i < tracer->attached_count; i++)
		mark_target(sweep, tracer->attached[i]);
	for (size_t i = 0; i < tracer->everywhere_count; i++)
		need(sweep, tracer->everywhere[i].module);
	units_keep(tracer, sweep->needed);
	unwinder_close_files(tracer->fold.unwinder);
	modules_keep(targets->modules, sweep->needed);
}

void reclaim_files(struct tracer *tracer)
{
	SCOPED struct sweep *sweep = NEW(struct sweep);
	struct links unused = { 0 };

	everywhere_take_unused(tracer, &unused);
	links_close(&unused);
	/* A snapshot has frames too. */
	if (pthread_mutex_trylock(&tracer->reading))
		return;
	sweep->tracer = tracer;
	drain_call(tracer->drain, run_sweep, sweep);
	symbolizer_keep(tracer->symbolizer, sweep->needed);
	pthread_mutex_unlock(&tracer->reading);
}
