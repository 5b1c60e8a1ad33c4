#include "user/guard/seizures.h"

#include "user/guard/strays.h"
#include "user/remote/breakpoint.h"

#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define LONGEST_TURN (20 * MILLISECOND)

/* The kernel seizes the threads of a process one at a time. To sleep for our turn there would give
 * the CPU back to a thread that is about to get its signal, so we spin for it here. */
static bool seize(struct service *service, pid_t thread)
{
	uint64_t deadline = now() + LONGEST_TURN;

	while (atomic_exchange(&service->is_seizing, true) && now() < deadline)
		;

	bool is_seized = !ptrace(PTRACE_SEIZE, thread, 0, 0);

	service->is_seizing = false;
	return is_seized;
}

bool seizures_add(struct seizures *seizures, const struct hold_request *slot, uint64_t inode)
{
	if (!seize(seizures->service, (pid_t)slot->thread))
		return false;
	seizures->service->seized++;
	*APPEND(seizures->all, seizures->count) =
		(struct seizure){ *slot, slot, inode, .deadline = now() + SEIZURE_TIME };
	return true;
}

static bool retry_stray(struct families *families, const struct hold_request *request)
{
	bool is_set_back = false;

	pthread_rwlock_rdlock(&families->lock);

	const struct family *family = families_find(families, request->family);

	for (size_t i = 0; family && i < family->file_count && !is_set_back; i++) {
		const struct changed_file *file = &family->files[i];

		is_set_back =
			file->identity.has_jumps &&
			stray_retry((struct jumps){ file->signatures, file->identity.address },
				    (pid_t)request->thread);
	}
	pthread_rwlock_unlock(&families->lock);
	return is_set_back;
}

/* Returns whether it is no longer under ptrace. */
static bool try_letting_go(const struct seizures *seizures, struct seizure *seizure)
{
	pid_t thread = (pid_t)seizure->request.thread;
	int status;
	pid_t changed = waitpid(thread, &status, WNOHANG | __WALL);

	if (changed < 0 || (changed && !WIFSTOPPED(status)))
		return true;
	if (changed) {
		seizure->has_stopped = true;
		seizure->signal = status >> 16 ? 0 : WSTOPSIG(status);
	}
	if (!seizure->has_stopped && now() > seizure->deadline)
		ptrace(PTRACE_INTERRUPT, thread, 0, 0);
	if (!seizure->has_stopped || !seizures->may_go_on(seizures->service, seizure))
		return false;
	if ((seizure->signal == SIGTRAP && breakpoint_retry(thread)) ||
	    (seizure->signal == SIGSEGV &&
	     retry_stray(&seizures->service->families, &seizure->request)))
		seizure->signal = 0;
	/* This fails for a thread that has been killed, whose end is then still to be collected. */
	seizure->has_stopped = false;
	return !ptrace(PTRACE_DETACH, thread, 0, (long)seizure->signal);
}

int seizures_tend(struct seizures *seizures)
{
	for (size_t i = seizures->count; i--;) {
		if (!try_letting_go(seizures, &seizures->all[i]))
			continue;
		seizures->all[i] = seizures->all[--seizures->count];
		seizures->service->seized--;
	}
	return seizures->count ? 1 : -1;
}
