#include "user/guard/holds.h"

#include "user/arch/gate_abi.h"
#include "user/guard/held_threads.h"
#include "user/guard/repair_copies.h"
#include "user/guard/repair_in_place.h"
#include "user/guard/traps.h"
#include "user/remote/command.h"
#include "user/remote/ptrace.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#define SEARCHING_TIME (LONGEST_HOLD / 2)

/* Tells allocbpf of each of the tree's FILES, a bit for each, if it is the doing of the
 * target, or of any process under --all. */
static void notify(const struct service *service, const struct repair *repair,
		   enum notice_kind kind, uint32_t files)
{
	const struct process_tree *tree = repair->tree;

	for (size_t i = 0;
	     i < tree->file_count && process_tree_is_probed_in(tree, repair->process.pid); i++)
		if (files >> i & 1)
			notice_send(service->notices,
				    &(struct notice){ kind, tree->number, repair->process.pid,
						      .inode = tree->files[i].identity.inode });
}

static bool has_uprobes_on(const struct process_tree *tree, uint64_t inode)
{
	for (size_t i = 0; i < tree->file_count; i++)
		if (tree->files[i].identity.inode == inode && tree->files[i].has_uprobes)
			return true;
	return false;
}

/* A hooking library saves what it writes over, and may put that back long after we have gone. */
static void repair_saved_bytes(struct repair *repair)
{
	repair->allowance = DATA_ALLOWANCE;
	repair->seeks_saved_bytes = true;
	repair_copies_in_data(repair);
	repair->seeks_saved_bytes = false;
	repair->allowance = UINT64_MAX;
}

/* Undoing our changes is not enough for a target that is about to write over them: as long as it
 * has uprobes, the kernel puts their breakpoints back whenever it splits or joins the mapping. So
 * the thread is stopped at the end of its call, until allocbpf has taken them off. This comes
 * before anything that may sleep, as the thread may not be waiting for us. */
static void stop_writer(struct held_threads *threads, const struct process_tree *tree,
			const struct hold_request *request)
{
	uint64_t inode = 0;
	struct process process;

	if (!process_try_open(&process, (pid_t)request->pid))
		return;
	for_each_mapping(mapping, &process) {
		SCOPED uint64_t *sites = NULL;

		if (process_tree_find_uprobes(tree, mapping, request_span(request), &sites))
			inode = mapping->inode;
	}
	process_close(&process);
	if (!inode)
		return;
	if (request->is_followed)
		command_ask_for_hold((pid_t)request->pid, (pid_t)request->thread);
	else if (held_threads_add(threads, request, inode))
		thread_interrupt((pid_t)request->thread);
}

/* Whoever makes code writable is about to read it or to write over it, and may have copied its
 * first instructions already. */
static void answer_write(const struct service *service, struct repair *repair, struct span span)
{
	uint32_t files = repair_in_place(repair, span, BREAKPOINTS | JUMPS);

	if (files)
		repair_copies(repair, ALL_ADDRESSES, IN_CODE);
	if (repair->has_repaired_in_place)
		repair_saved_bytes(repair);
	notify(service, repair, NOTICE_UNPROBED, files);
	repair_copies(repair, span, IN_ANY_MEMORY);
}

/* Uprobes move with their file, but a gate's jumps are relative. On a single CPU, the move may have
 * been made already. */
static void answer_move(struct held_threads *threads, struct repair *repair,
			const struct hold_request *request)
{
	const struct span ends[] = { request_span(request),
				     { request->destination,
				       request->destination + request->length } };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		repair_copies(repair, ends[i], IN_CODE);
		if (repair->tree->is_gated)
			notify(threads->service, repair, NOTICE_UNPROBED,
			       repair_in_place(repair, ends[i], JUMPS));
	}
}

/* A jump that stays must not lead to a trampoline that goes. */
static void answer_discard(const struct service *service, struct repair *repair, struct span span)
{
	const uint64_t reach = TRAMPOLINE_REACH + SHORTEST_JUMP_BYTES;
	struct span with_trampolines = { span.start - MIN(span.start, reach), span.end + reach };

	notify(service, repair, NOTICE_DISCARDED,
	       repair_in_place(repair, span, BREAKPOINTS) |
		       repair_in_place(repair, with_trampolines, JUMPS));
}

static void answer(struct held_threads *threads, struct process_tree *tree,
		   const struct hold_request *request)
{
	struct service *service = threads->service;
	struct span span = request_span(request);
	struct repair repair;

	if (request->reason == HOLD_TO_WRITE &&
	    process_tree_is_probed_in(tree, (pid_t)request->pid))
		stop_writer(threads, tree, request);
	if (request->makes_mutable_code)
		mutable_code_expect(&service->mutable_code, tree, (pid_t)request->pid);
	if (request->reason == HOLD_TO_MAP_MEMORY ||
	    !repair_begin(&repair, tree, (pid_t)request->pid, SEARCHING_TIME))
		return;
	switch (request->reason) {
	case HOLD_TO_WRITE:
		answer_write(service, &repair, span);
		break;
	case HOLD_TO_EXECUTE:
		mutable_code_look_for(&service->mutable_code, tree, &repair.process, span);
		repair_copies(&repair, span, IN_ANY_MEMORY);
		break;
	case HOLD_TO_MOVE:
		answer_move(threads, &repair, request);
		break;
	case HOLD_TO_MAP_FILE:
		repair_open_file(&repair, (pid_t)request->thread, (int)request->descriptor, span);
		break;
	case HOLD_TO_DISCARD:
		answer_discard(service, &repair, span);
		break;
	case HOLD_FOR_DEBUGGER:
		debugged_keep(&service->debugged, &repair, span);
		break;
	case HOLD_BEFORE_TRAP:
	case HOLD_AFTER_TRAP:
		traps_answer(service, &repair, request);
		break;
	default:
		break;
	}
	notify(service, &repair, NOTICE_COPIED, repair.copied);
	repair_end(&repair);
}

static bool take(struct hold_request *slot)
{
	__u64 ticket = request_ticket(slot);

	return ticket > TICKET_FILLING && !(ticket & TICKET_TAKEN) &&
	       __atomic_load_n(&slot->reason, __ATOMIC_ACQUIRE) != HOLD_AT_TRAP &&
	       __sync_bool_compare_and_swap(&slot->ticket, ticket, ticket | TICKET_TAKEN);
}

static void answer_all(struct held_threads *threads)
{
	struct service *service = threads->service;
	struct guard_state *state = service->state;

	for (struct hold_request *slot = state->requests;
	     slot < state->requests + MAX_HOLD_REQUESTS; slot++) {
		if (!take(slot))
			continue;
		__atomic_fetch_add(&state->working, 1, __ATOMIC_SEQ_CST);
		pthread_rwlock_rdlock(&service->trees.lock);

		struct process_tree *tree = process_trees_find(&service->trees, slot->tree);

		if (tree)
			answer(threads, tree, slot);
		pthread_rwlock_unlock(&service->trees.lock);
		request_free(slot);
		__atomic_fetch_sub(&state->working, 1, __ATOMIC_SEQ_CST);
	}
}

/* Returns whether the thread may go on. If allocbpf has not answered in time, as when it is
 * stopped, the breakpoints that the call has put back are taken out once more. */
static bool finish_write(struct service *service, const struct held_thread *held)
{
	struct process_trees *trees = &service->trees;
	const struct hold_request *request = &held->request;
	struct repair repair;

	pthread_rwlock_rdlock(&trees->lock);

	struct process_tree *tree = process_trees_find(trees, request->tree);
	bool is_over = !tree || !has_uprobes_on(tree, held->inode) || now() > held->deadline;

	if (tree && is_over && repair_begin(&repair, tree, (pid_t)request->pid, SEARCHING_TIME)) {
		uint32_t files = repair_in_place(&repair, request_span(request), BREAKPOINTS);

		for (size_t i = 0; i < tree->file_count; i++)
			if (files >> i & 1)
				tree->files[i].has_uprobes = false;
		repair_end(&repair);
	}
	pthread_rwlock_unlock(&trees->lock);
	return is_over;
}

_Noreturn static void *run(void *context)
{
	struct held_threads *threads = context;

	for (;;) {
		held_threads_wait(threads);
		doorbell_silence(guard_programs_call_doorbell(threads->service->programs));
		answer_all(threads);
	}
}

static struct error *start_repairer(struct service *service, int cpu)
{
	struct held_threads *threads = NEW(struct held_threads);

	*threads = (struct held_threads){ service, finish_write,
					  .epoll = epoll_create1(EPOLL_CLOEXEC) };
	return realtime_listen(threads->epoll, guard_programs_call_doorbell(service->programs)->fd) ?:
	       realtime_listen(threads->epoll, service->caught) ?:
	       realtime_start(run, threads, cpu, PRIORITY_OF_REPAIRS);
}

struct error *holds_start(struct service *service)
{
	SCOPED int *cpus = NULL;
	size_t count = realtime_list_cpus(&cpus);
	struct error *error = NULL;

	service->caught = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	service->state->free_repairer_cpus = (int)MIN(count, (size_t)MAX_REPAIRERS);
	for (size_t i = 0; i < count && !error; i++)
		error = traps_start(service, cpus[i]);
	/* A single CPU gets both, so that one is at hand while the other sleeps. */
	for (size_t i = 0; i < MAX_REPAIRERS && count && !error; i++) {
		service->state->repairer_cpus[i] = cpus[i % count];
		error = start_repairer(service, cpus[i % count]);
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
	for (uint64_t deadline = now() + LONGEST_PTRACE_HOLD; service->seized && now() < deadline;)
		usleep(1000);
}
