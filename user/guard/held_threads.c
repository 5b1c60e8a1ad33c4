#include "user/guard/held_threads.h"

#include "user/guard/copied_jumps.h"
#include "user/remote/ptrace.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#define LONGEST_TURN (20 * MILLISECOND)

/* The kernel seizes the threads of a process one at a time. To sleep for our turn there would give
 * the CPU back to a thread that is about to get its signal, so we spin for it here. */
static bool seize(struct service *service, pid_t thread)
{
	uint64_t deadline = now() + LONGEST_TURN;

	while (atomic_exchange(&service->is_seizing, true) && now() < deadline)
		;

	bool is_seized = thread_seize(thread, 0);

	service->is_seizing = false;
	return is_seized;
}

bool held_threads_add(struct held_threads *threads, const struct hold_request *slot, uint64_t inode)
{
	if (!seize(threads->service, (pid_t)slot->thread))
		return false;
	threads->service->seized++;
	*APPEND(threads->all, threads->count) =
		(struct held_thread){ *slot, slot, inode, .deadline = now() + LONGEST_PTRACE_HOLD };
	return true;
}

static bool retry_copied_jump(struct process_trees *trees, const struct hold_request *request)
{
	bool is_set_back = false;

	pthread_rwlock_rdlock(&trees->lock);

	const struct process_tree *tree = process_trees_find(trees, request->tree);

	for (size_t i = 0; tree && i < tree->file_count && !is_set_back; i++) {
		const struct changed_file *file = &tree->files[i];

		is_set_back = file->identity.has_jumps &&
			      copied_jump_retry(
				      (struct jumps){ file->signatures, file->identity.address },
				      (pid_t)request->thread);
	}
	pthread_rwlock_unlock(&trees->lock);
	return is_set_back;
}

/* Returns whether it is no longer under ptrace. */
static bool try_letting_go(const struct held_threads *threads, struct held_thread *held)
{
	pid_t thread = (pid_t)held->request.thread;
	int status;
	pid_t changed = waitpid(thread, &status, WNOHANG | __WALL);

	if (changed < 0 || (changed && !WIFSTOPPED(status)))
		return true;
	if (changed) {
		held->has_stopped = true;
		held->signal = status >> 16 ? 0 : WSTOPSIG(status);
	}
	if (!held->has_stopped && now() > held->deadline)
		thread_interrupt(thread);
	if (!held->has_stopped || !threads->may_go_on(threads->service, held))
		return false;
	if ((held->signal == SIGTRAP && thread_retry_breakpoint(thread)) ||
	    (held->signal == SIGSEGV &&
	     retry_copied_jump(&threads->service->trees, &held->request)))
		held->signal = 0;
	/* This fails for a thread that has been killed, whose end is then still to be collected. */
	held->has_stopped = false;
	return thread_detach_with(thread, held->signal);
}

void held_threads_wait(struct held_threads *threads)
{
	struct epoll_event events[2];

	for (size_t i = threads->count; i--;) {
		if (!try_letting_go(threads, &threads->all[i]))
			continue;
		threads->all[i] = threads->all[--threads->count];
		threads->service->seized--;
	}
	epoll_wait(threads->epoll, events, ARRAY_SIZE(events), threads->count ? 1 : -1);
}
