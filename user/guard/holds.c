#include "user/guard/holds.h"

#include "user/guard/copies.h"
#include "user/guard/originals.h"
#include "user/guard/seizures.h"
#include "user/guard/traps.h"
#include "user/remote/command.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>

#define SEARCHING_TIME (LONGEST_HOLD / 2)

/* How far a short jump goes. */
#define HOP_REACH 130

struct mender {
	struct seizures seizures;
	int epoll;
};

static bool has_uprobes_on(const struct family *family, uint64_t inode)
{
	for (size_t i = 0; i < family->file_count; i++)
		if (family->files[i].identity.inode == inode && family->files[i].has_uprobes)
			return true;
	return false;
}

/* A hooking library saves what it writes over, and may put that back long after we have gone. */
static void mend_saved_bytes(struct mending *mending)
{
	mending->allowance = DATA_ALLOWANCE;
	mending->seeks_saved_bytes = true;
	mend_copies_in_data(mending);
	mending->seeks_saved_bytes = false;
	mending->allowance = UINT64_MAX;
}

static void note_inode(void *inode, const struct mapping *mapping, uint64_t address)
{
	*(uint64_t *)inode = mapping->inode;
}

/* Undoing our changes is not enough for a target that is about to write over them: as long as it
 * has uprobes, the kernel puts their breakpoints back whenever it splits or joins the mapping. So
 * the thread is stopped at the end of its call, until allocbpf has taken them off. This comes
 * before anything that may sleep, as the thread may not be waiting for us. */
static void stop_writer(struct mender *mender, const struct family *family,
			const struct hold_request *request)
{
	uint64_t inode = 0;
	struct process process;
	struct error *error = process_open(&process, (pid_t)request->pid);

	error_destroy(error);
	if (error)
		return;
	family_visit_uprobes(family, &process, request_span(request), note_inode, &inode);
	process_close(&process);
	if (!inode)
		return;
	if (request->is_followed)
		command_ask_for_hold((pid_t)request->pid, (pid_t)request->thread);
	else if (seizures_add(&mender->seizures, request, inode))
		ptrace(PTRACE_INTERRUPT, request->thread, 0, 0);
}

/* Whoever makes code writable is about to read it or to write over it, and may have copied its
 * first instructions already. */
static void answer_write(const struct service *service, struct mending *mending, struct span span)
{
	uint32_t files = mend_originals(mending, span, ALL_CHANGES);

	if (files)
		mend_copies(mending, ALL_ADDRESSES, IN_CODE);
	if (mending->has_undone_originals)
		mend_saved_bytes(mending);
	service_notify(service, mending, NOTICE_UNPROBED, files);
	mend_copies(mending, span, IN_ANY_MEMORY);
}

/* Uprobes move with their file, but a gate's jumps are relative. On a single CPU, the move may have
 * been made already. */
static void answer_move(struct mender *mender, struct mending *mending,
			const struct hold_request *request)
{
	const struct span ends[] = { request_span(request),
				     { request->destination,
				       request->destination + request->length } };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		mend_copies(mending, ends[i], IN_CODE);
		if (mending->family->is_gated)
			service_notify(mender->seizures.service, mending, NOTICE_UNPROBED,
				       mend_originals(mending, ends[i], JUMPS));
	}
}

/* A jump that stays must not lead to a hop that goes. */
static void answer_discard(const struct service *service, struct mending *mending, struct span span)
{
	struct span with_hops = { span.start - MIN(span.start, (uint64_t)HOP_REACH),
				  span.end + HOP_REACH };

	service_notify(service, mending, NOTICE_DISCARDED,
		       mend_originals(mending, span, BREAKPOINTS) |
			       mend_originals(mending, with_hops, JUMPS));
}

static void answer(struct mender *mender, struct family *family, const struct hold_request *request)
{
	struct service *service = mender->seizures.service;
	struct span span = request_span(request);
	struct mending mending;

	if (request->reason == HOLD_TO_WRITE && family_is_probed_in(family, (pid_t)request->pid))
		stop_writer(mender, family, request);
	if (request->opens_code)
		open_code_expect(&service->open_code, family, (pid_t)request->pid);
	if (request->reason == HOLD_TO_MAP_MEMORY ||
	    !mending_begin(&mending, family, (pid_t)request->pid, SEARCHING_TIME))
		return;
	switch (request->reason) {
	case HOLD_TO_WRITE:
		answer_write(service, &mending, span);
		break;
	case HOLD_TO_EXECUTE:
		open_code_look_for(&service->open_code, family, &mending.process, span);
		mend_copies(&mending, span, IN_ANY_MEMORY);
		break;
	case HOLD_TO_MOVE:
		answer_move(mender, &mending, request);
		break;
	case HOLD_TO_MAP_FILE:
		mend_open_file(&mending, (pid_t)request->thread, (int)request->descriptor, span);
		break;
	case HOLD_TO_DISCARD:
		answer_discard(service, &mending, span);
		break;
	case HOLD_FOR_DEBUGGER:
		debugged_keep(&service->debugged, &mending, span);
		break;
	case HOLD_BEFORE_TRAP:
	case HOLD_AFTER_TRAP:
		traps_answer(service, &mending, request);
		break;
	default:
		break;
	}
	service_notify(service, &mending, NOTICE_COPIED, mending.copied);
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

		struct family *family = families_find(&service->families, slot->family);

		if (family)
			answer(mender, family, slot);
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
		!family || !has_uprobes_on(family, seizure->inode) || now() > seizure->deadline;

	if (family && is_over &&
	    mending_begin(&mending, family, (pid_t)request->pid, SEARCHING_TIME)) {
		uint32_t files = mend_originals(&mending, request_span(request), BREAKPOINTS);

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
	service->state->free_mender_cpus = (int)MIN(count, (size_t)MAX_MENDERS);
	for (size_t i = 0; i < count && !error; i++)
		error = traps_start(service, cpus[i]);
	/* A single CPU gets both, so that one is at hand while the other sleeps. */
	for (size_t i = 0; i < MAX_MENDERS && count && !error; i++) {
		service->state->mender_cpus[i] = cpus[i % count];
		error = start_mender(service, cpus[i % count]);
	}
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
