#include "user/guard/traps.h"

#include "user/guard/copied_jumps.h"
#include "user/guard/held_threads.h"
#include "user/guard/repair_copies.h"
#include "user/guard/repair_in_place.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

struct catcher {
	struct held_threads threads;
	struct doorbell doorbell;
	int cpu;
};

static bool is_our_breakpoint(const struct process_tree *tree, const struct hold_request *request)
{
	size_t position = trap_position(request->start);

	for (size_t i = 0; i < tree->file_count; i++) {
		const struct changed_file *file = &tree->files[i];
		const struct excerpt excerpt = { request->code, sizeof(request->code),
						 request->start - position, file->identity.address,
						 false };

		if (!file->identity.has_jumps && signature_at(file->signatures, &excerpt, position))
			return true;
	}
	return false;
}

/* Where a fault has come from can be told only from the process's memory, which may take time. */
static bool may_be_ours(struct process_trees *trees, const struct hold_request *request)
{
	pthread_rwlock_rdlock(&trees->lock);

	const struct process_tree *tree = process_trees_find(trees, request->tree);
	bool answer = tree && (request->is_fault || is_our_breakpoint(tree, request));

	pthread_rwlock_unlock(&trees->lock);
	return answer;
}

/* BPF then no longer wakes us for it. */
static void remember_foreign_trap(struct guard_state *state, const struct hold_request *request)
{
	__u64 piece[TRAP_PIECE_BYTES / 8];

	memcpy(piece, request->code + TRAP_PIECE_BYTES, sizeof(piece));

	uint64_t key = trap_key(request->start, piece);

	state->foreign_traps[key % FOREIGN_TRAPS] = key;
}

/* A thread that allocbpf follows is under ptrace already. */
static void catch_trap(struct catcher *catcher, struct hold_request *slot)
{
	struct service *service = catcher->threads.service;

	if (!may_be_ours(&service->trees, slot)) {
		remember_foreign_trap(service->state, slot);
		request_free(slot);
	} else if (slot->is_followed || held_threads_add(&catcher->threads, slot, 0)) {
		__atomic_store_n(&slot->reason, HOLD_AFTER_TRAP, __ATOMIC_RELEASE);
		eventfd_write(service->caught, 1);
	} else {
		request_free(slot);
	}
}

static bool is_repaired(struct service *service, const struct held_thread *held)
{
	return (request_ticket(held->slot) & ~(__u64)TICKET_TAKEN) != held->request.ticket ||
	       now() > held->deadline;
}

/* Another CPU may be filling the slot anew while we look. */
static bool is_trap_on(const struct hold_request *slot, int cpu)
{
	__u64 ticket = request_ticket(slot);
	bool matches =
		ticket > TICKET_FILLING && slot->reason == HOLD_AT_TRAP && (int)slot->cpu == cpu;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return matches && request_ticket(slot) == ticket;
}

_Noreturn static void *run(void *context)
{
	struct catcher *catcher = context;
	struct hold_request *requests = catcher->threads.service->state->requests;

	for (;;) {
		held_threads_wait(&catcher->threads);
		doorbell_silence(&catcher->doorbell);
		for (struct hold_request *slot = requests; slot < requests + MAX_HOLD_REQUESTS;
		     slot++)
			if (is_trap_on(slot, catcher->cpu))
				catch_trap(catcher, slot);
	}
}

struct error *traps_start(struct service *service, int cpu)
{
	struct catcher *catcher = NEW(struct catcher);

	*catcher =
		(struct catcher){ { service, is_repaired, .epoll = epoll_create1(EPOLL_CLOEXEC) },
				  .cpu = cpu };
	return guard_programs_add_trap_doorbell(service->programs, cpu, &catcher->doorbell) ?:
	       realtime_listen(catcher->threads.epoll, catcher->doorbell.fd) ?:
	       realtime_start(run, catcher, cpu, PRIORITY_OF_TRAPS);
}

/* The address of our change that the thread has run into; or 0. */
static uint64_t find_cause(const struct repair *repair, const struct hold_request *request)
{
	const struct process_tree *tree = repair->tree;
	uint64_t origin = 0;

	if (!request->is_fault)
		return is_our_breakpoint(tree, request) ? request->start : 0;
	for (size_t i = 0; i < tree->file_count && !origin; i++) {
		const struct changed_file *file = &tree->files[i];

		if (file->identity.has_jumps)
			origin = copied_jump_find(
				(struct jumps){ file->signatures, file->identity.address },
				repair->memory, request->start);
	}
	return origin;
}

/* Where one change has been copied, so have others. A breakpoint can be in the original too, where
 * a hooking library has put back what it once read there; but only the signal tells that from a
 * uprobe. */
void traps_answer(struct service *service, struct repair *repair,
		  const struct hold_request *request)
{
	uint64_t cause = find_cause(repair, request);
	const struct span span = { cause, cause + 1 };

	if (!cause)
		remember_foreign_trap(service->state, request);
	else if (request->reason == HOLD_BEFORE_TRAP ||
		 !repair_in_place(repair, span, BREAKPOINTS | KNOWN_TO_TRAP))
		repair_copies(repair, span, IN_CODE);
	if (repair->copied)
		repair_copies(repair, ALL_ADDRESSES, IN_CODE);
}
