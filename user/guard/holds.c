#include "user/guard/holds.h"

#include "user/guard/copies.h"
#include "user/guard/originals.h"
#include "user/guard/seizures.h"
#include "user/guard/traps.h"
#include "user/process/command.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>

#define MAX_MENDERS 2

/* How long a thread spins for an idle guard to wake. On a single CPU the guard cannot run
 * meanwhile. It then preempts the thread at the end of the call. */
#define WAKING_TIME (100 * MILLISECOND)
#define WAKING_TIME_ON_ONE_CPU (MILLISECOND / 5)

#define SEARCHING_TIME (LONGEST_HOLD / 2)

struct mender {
	struct seizures seizures;
	int epoll;
};

static struct span span_of(const struct hold_request *request)
{
	return (struct span){ request->start, request->start + request->length };
}

/* Where one breakpoint has been copied, so have others. It can be in the original too, where a
 * hooking library has put back what it once read there. */
static void answer_trap(struct mending *mending, const struct hold_request *request)
{
	if (!mend_trap_in_original(mending, request->start))
		mend_copies(mending, span_of(request), IN_CODE);
	if (mending->copied)
		mend_copies(mending, ALL_ADDRESSES, IN_CODE);
}

static bool has_uprobes_in(const struct family *family, struct span span)
{
	for (size_t i = 0; i < family->file_count; i++) {
		const struct guarded_file *file = &family->files[i].identity;

		if (family->files[i].has_uprobes &&
		    span.start < file->address + file->changed.end &&
		    file->address + file->changed.start < span.end)
			return true;
	}
	return false;
}

/* Whoever makes code writable is about to read it or to write over it, and may have copied its
 * first instructions already. Undoing our changes is not enough for a target: as long as it has
 * uprobes, the kernel puts their breakpoints back whenever it splits or joins the mapping. So the
 * thread is stopped at the end of its call, until allocbpf has taken them off. */
static void answer_write(struct mender *mender, struct mending *mending,
			 const struct hold_request *request)
{
	const struct family *family = mending->family;
	uint32_t files = mend_originals(mending, span_of(request), ALL_CHANGES);

	if (!files)
		return;
	mend_copies(mending, ALL_ADDRESSES, IN_CODE);
	service_notify(mender->seizures.service, mending, NOTICE_UNPROBED, files);
	if (family->pid != (pid_t)request->pid || !has_uprobes_in(family, span_of(request)))
		return;
	if (request->is_followed)
		command_ask_for_hold((pid_t)request->pid, (pid_t)request->thread);
	else if (seizures_add(&mender->seizures, request))
		ptrace(PTRACE_INTERRUPT, request->thread, 0, 0);
}

/* Uprobes move with their file, but a gate's jumps are relative. On a single CPU, the move may have
 * been made already. */
static void answer_move(struct mender *mender, struct mending *mending,
			const struct hold_request *request)
{
	const struct span ends[] = {
		span_of(request), { request->destination, request->destination + request->length }
	};

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		mend_copies(mending, ends[i], IN_CODE);
		if (mending->family->is_gated)
			service_notify(mender->seizures.service, mending, NOTICE_UNPROBED,
				       mend_originals(mending, ends[i], JUMPS));
	}
}

static void answer(struct mender *mender, struct family *family, const struct hold_request *request)
{
	struct mending mending;

	if (!family || !mending_begin(&mending, family, (pid_t)request->pid, SEARCHING_TIME))
		return;
	if (request->reason == HOLD_TO_WRITE)
		answer_write(mender, &mending, request);
	if (request->reason == HOLD_AFTER_TRAP)
		answer_trap(&mending, request);
	else if (request->reason == HOLD_TO_MOVE)
		answer_move(mender, &mending, request);
	else if (request->reason == HOLD_TO_MAP_FILE)
		mend_open_file(&mending, (pid_t)request->thread, (int)request->descriptor,
			       span_of(request));
	else
		mend_copies(&mending, span_of(request), IN_ANY_MEMORY);
	service_notify(mender->seizures.service, &mending, NOTICE_COPIED, mending.copied);
	mending_end(&mending);
}

static bool take(struct hold_request *slot)
{
	__u64 ticket = request_ticket(slot);

	return ticket > TICKET_FILLING && !(ticket & TICKET_TAKEN) &&
	       __atomic_load_n(&slot->reason, __ATOMIC_ACQUIRE) != HOLD_AT_TRAP &&
	       __sync_bool_compare_and_swap(&slot->ticket, ticket, ticket | TICKET_TAKEN);
}

static void answer_all(struct mender *mender)
{
	struct service *service = mender->seizures.service;
	struct guard_state *state = service->state;

	for (struct hold_request *slot = state->requests;
	     slot < state->requests + MAX_HOLD_REQUESTS; slot++) {
		if (!take(slot))
			continue;
		__atomic_fetch_add(&state->working, 1, __ATOMIC_SEQ_CST);
		pthread_rwlock_rdlock(&service->families.lock);
		answer(mender, families_find(&service->families, slot->family), slot);
		pthread_rwlock_unlock(&service->families.lock);
		request_free(slot);
		__atomic_fetch_sub(&state->working, 1, __ATOMIC_SEQ_CST);
	}
}

/* Returns whether the thread may go on. If allocbpf has not answered in time, as when it is
 * stopped, the breakpoints that the call has put back are taken out once more. */
static bool finish_write(struct service *service, const struct seizure *seizure)
{
	struct families *families = &service->families;
	const struct hold_request *request = &seizure->request;
	struct mending mending;

	pthread_rwlock_rdlock(&families->lock);

	struct family *family = families_find(families, request->family);
	bool is_over =
		!family || !has_uprobes_in(family, span_of(request)) || now() > seizure->deadline;

	if (family && is_over &&
	    mending_begin(&mending, family, (pid_t)request->pid, SEARCHING_TIME)) {
		uint32_t files = mend_originals(&mending, span_of(request), BREAKPOINTS);

		for (size_t i = 0; i < family->file_count; i++)
			if (files >> i & 1)
				family->files[i].has_uprobes = false;
		mending_end(&mending);
	}
	pthread_rwlock_unlock(&families->lock);
	return is_over;
}

_Noreturn static void *run(void *context)
{
	struct mender *mender = context;
	struct epoll_event events[2];

	for (;;) {
		epoll_wait(mender->epoll, events, ARRAY_SIZE(events),
			   seizures_tend(&mender->seizures));
		bell_silence(guard_programs_call_bell(mender->seizures.service->programs));
		answer_all(mender);
	}
}

static struct error *start_mender(struct service *service, int cpu)
{
	struct mender *mender = NEW(struct mender);

	*mender =
		(struct mender){ { service, finish_write, NULL, 0 }, epoll_create1(EPOLL_CLOEXEC) };
	return urgent_listen(mender->epoll, guard_programs_call_bell(service->programs)->fd) ?:
	       urgent_listen(mender->epoll, service->caught) ?:
	       urgent_start(run, mender, cpu, URGENCY_OF_MENDING);
}

struct error *holds_start(struct service *service)
{
	SCOPED int *cpus = NULL;
	size_t count = urgent_list_cpus(&cpus);
	struct error *error = NULL;

	service->caught = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	service->state->patience = count > 1 ? WAKING_TIME : WAKING_TIME_ON_ONE_CPU;
	for (size_t i = 0; i < count && !error; i++)
		error = traps_start(service, cpus[i])
				?: i < MAX_MENDERS ? start_mender(service, cpus[i])
						   : NULL;
	return error;
}

void holds_await_answers(const struct service *service)
{
	const struct hold_request *requests = service->state->requests;
	uint64_t deadline = now() + LONGEST_HOLD;

	for (const struct hold_request *slot = requests; slot < requests + MAX_HOLD_REQUESTS;
	     slot++) {
		__u64 taken = request_ticket(slot) | TICKET_TAKEN;

		while (taken > TICKET_FILLING && (request_ticket(slot) | TICKET_TAKEN) == taken &&
		       now() < deadline)
			usleep(100);
	}
}

void holds_finish(const struct service *service)
{
	holds_await_answers(service);
	for (uint64_t deadline = now() + SEIZURE_TIME; service->seized && now() < deadline;)
		usleep(1000);
}
