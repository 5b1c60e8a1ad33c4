#include "user/guard/traps.h"

#include "user/guard/copies.h"
#include "user/guard/originals.h"
#include "user/guard/seizures.h"
#include "user/guard/strays.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

struct catcher {
	struct seizures seizures;
	struct bell bell;
	int cpu, epoll;
};

static bool is_our_breakpoint(const struct family *family, const struct hold_request *request)
{
	size_t position = trap_position(request->start);

	for (size_t i = 0; i < family->file_count; i++) {
		const struct changed_file *file = &family->files[i];
		const struct excerpt excerpt = { request->code, sizeof(request->code),
						 request->start - position, file->identity.address,
						 false };

		if (!file->identity.has_jumps && signature_at(file->signatures, &excerpt, position))
			return true;
	}
	return false;
}

/* Where a fault has come from can be told only from the process's memory, which may take time. */
static bool may_be_ours(struct families *families, const struct hold_request *request)
{
	pthread_rwlock_rdlock(&families->lock);

	const struct family *family = families_find(families, request->family);
	bool answer = family && (request->has_strayed || is_our_breakpoint(family, request));

	pthread_rwlock_unlock(&families->lock);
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
	struct service *service = catcher->seizures.service;

	if (!may_be_ours(&service->families, slot)) {
		remember_foreign_trap(service->state, slot);
		request_free(slot);
	} else if (slot->is_followed || seizures_add(&catcher->seizures, slot, 0)) {
		__atomic_store_n(&slot->reason, HOLD_AFTER_TRAP, __ATOMIC_RELEASE);
		eventfd_write(service->caught, 1);
	} else {
		request_free(slot);
	}
}

static bool is_mended(struct service *service, const struct seizure *seizure)
{
	return (request_ticket(seizure->slot) & ~(__u64)TICKET_TAKEN) != seizure->request.ticket ||
	       now() > seizure->deadline;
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
	struct hold_request *requests = catcher->seizures.service->state->requests;
	struct epoll_event event;

	for (;;) {
		epoll_wait(catcher->epoll, &event, 1, seizures_tend(&catcher->seizures));
		bell_silence(&catcher->bell);
		for (struct hold_request *slot = requests; slot < requests + MAX_HOLD_REQUESTS;
		     slot++)
			if (is_trap_on(slot, catcher->cpu))
				catch_trap(catcher, slot);
	}
}

struct error *traps_start(struct service *service, int cpu)
{
	struct catcher *catcher = NEW(struct catcher);

	*catcher = (struct catcher){ .seizures = { service, is_mended, NULL, 0 },
				     .cpu = cpu,
				     .epoll = epoll_create1(EPOLL_CLOEXEC) };
	return guard_programs_add_trap_bell(service->programs, cpu, &catcher->bell) ?:
	       urgent_listen(catcher->epoll, catcher->bell.fd) ?:
	       urgent_start(run, catcher, cpu, URGENCY_OF_TRAPS);
}

/* The address of our change that the thread has run into; or 0. */
static uint64_t find_cause(const struct mending *mending, const struct hold_request *request)
{
	const struct family *family = mending->family;
	uint64_t origin = 0;

	if (!request->has_strayed)
		return is_our_breakpoint(family, request) ? request->start : 0;
	for (size_t i = 0; i < family->file_count && !origin; i++) {
		const struct changed_file *file = &family->files[i];

		if (file->identity.has_jumps)
			origin = stray_origin(
				(struct jumps){ file->signatures, file->identity.address },
				mending->memory, request->start);
	}
	return origin;
}

/* Where one change has been copied, so have others. A breakpoint can be in the original too, where
 * a hooking library has put back what it once read there; but only the signal tells that from a
 * uprobe. */
void traps_answer(struct service *service, struct mending *mending,
		  const struct hold_request *request)
{
	uint64_t cause = find_cause(mending, request);

	if (!cause)
		remember_foreign_trap(service->state, request);
	else if (request->reason == HOLD_BEFORE_TRAP || !mend_trap_in_original(mending, cause))
		mend_copies(mending, (struct span){ cause, cause + 1 }, IN_CODE);
	if (mending->copied)
		mend_copies(mending, ALL_ADDRESSES, IN_CODE);
}
