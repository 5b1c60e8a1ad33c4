#include "user/control/targets.h"

#include <errno.h>
#include <sys/epoll.h>

struct target *tracer_find(const struct tracer *tracer, pid_t pid)
{
	for_each_target(target, tracer)
		if (target->process.pid == pid && !process_has_ended(&target->process))
			return target;
	return NULL;
}

struct error *tracer_poll(const struct tracer *tracer, int fd, bool once)
{
	struct epoll_event event = { .events = EPOLLIN | (once ? EPOLLONESHOT : 0), .data.fd = fd };

	if (!epoll_ctl(tracer->epoll, EPOLL_CTL_ADD, fd, &event))
		return NULL;
	return error_from_errno(EPOLL_REMEDY, "cannot watch processes with epoll");
}

void tracer_warn_if_alive(const struct tracer *tracer, const struct process *process,
			  struct error *error)
{
	/* What failed for want of a thread is tried again. */
	if (error && error->number != ESRCH && process_live_thread(process))
		tracer->options.warn(error);
	else
		error_destroy(error);
}

struct recorded_state target_send(const struct target *target, struct message message)
{
	message.slot = target->slot;
	return ingest_send(target->tracer->ingest, message);
}

void target_count_gap(const struct target *target)
{
	target_send(target, (struct message){ .type = MESSAGE_COVERAGE_GAP });
}

/* The ingest thread reads it too. */
void target_set_tracing(const struct target *target, uint32_t tracing)
{
	__atomic_store_n(&target->shared->tracing, tracing, __ATOMIC_RELAXED);
}

struct tried_module *target_find_tried(const struct target *target, const struct module *module)
{
	for (size_t i = 0; i < target->tried_count; i++)
		if (target->tried[i].module == module)
			return &target->tried[i];
	return NULL;
}

struct target_status target_read_status(struct target *target, const struct recorded_state *state)
{
	return (struct target_status){
		.process = &target->process,
		.time = now(),
		.image = state->image,
		.name = state->name,
		.size = target->size,
		.heap = target->heap,
		.overhead_debt = target->overhead_debt,
		.note = &target->note,
	};
}
