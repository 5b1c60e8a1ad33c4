#include "user/guard/guard.h"

#include "user/guard/main_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* How long the guard may stay silent. It may have to load its programs first. */
#define TIMEOUT_SECONDS 20

/* A guard takes this long at most over one child. */
#define CLAIMING_TIME (2 * SECOND)

struct guard {
	pid_t pid;
	int orders, notices;
	bool has_ended;
};

struct error *guard_start(bool verbose, struct guard **out)
{
	const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	int orders[2] = { -1, -1 }, notices[2] = { -1, -1 };
	pid_t owner = getpid();
	bool has_sockets = !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, orders) &&
			   !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, notices);
	SCOPED_FD int our_orders = orders[0], its_orders = orders[1];
	SCOPED_FD int our_notices = notices[0], its_notices = notices[1];
	pid_t pid = has_sockets ? fork() : -1;

	if (pid < 0)
		return error_from_errno(
			"Raise the limits on processes and open files (ulimit -u, -n).",
			"cannot start the guard");
	if (!pid)
		guard_serve(owner, its_orders, its_notices, verbose);
	setsockopt(our_orders, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(our_orders, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	*out = NEW(struct guard);
	**out = (struct guard){ pid, take_fd(&our_orders), take_fd(&our_notices), false };
	return NULL;
}

/* After a failure the two sides are out of step, so nothing more is said. */
static bool check(struct guard *guard, ssize_t done, size_t size)
{
	if (done != (ssize_t)size)
		shutdown(guard->orders, SHUT_RDWR);
	return done == (ssize_t)size;
}

static bool tell(struct guard *guard, const void *bytes, size_t size)
{
	return !size ||
	       check(guard, TEMP_FAILURE_RETRY(send(guard->orders, bytes, size, MSG_NOSIGNAL)),
		     size);
}

static bool hear(struct guard *guard, struct notice *answer)
{
	return check(guard,
		     TEMP_FAILURE_RETRY(recv(guard->orders, answer, sizeof(*answer), MSG_WAITALL)),
		     sizeof(*answer));
}

struct error *guard_watch(struct guard *guard, const struct guarded_process *process,
			  const struct guarded_file *file, const struct signature *signatures,
			  size_t count)
{
	const struct order order = { ORDER_WATCH, *process, *file, count };
	struct notice answer;

	if (!guard)
		return error_new("Start allocbpf again.", "allocbpf's guard has been killed");
	if (!tell(guard, &order, sizeof(order)) ||
	    !tell(guard, signatures, count * sizeof(*signatures)) || !hear(guard, &answer))
		return error_new("Start allocbpf again, or use --view pages.",
				 "allocbpf's guard, pid %d, does not answer", guard->pid);
	return answer.kind == NOTICE_FAILURE ? error_new(answer.remedy, "%s", answer.cause) : NULL;
}

void guard_catch_up(struct guard *guard)
{
	struct notice answer;

	if (tell(guard, &(struct order){ .kind = ORDER_CATCH_UP }, sizeof(struct order)))
		hear(guard, &answer);
}

void guard_unprobed(struct guard *guard, uint32_t tree, uint64_t inode)
{
	const struct order order = { ORDER_UNPROBED, .process.tree = tree, .file.inode = inode };

	tell(guard, &order, sizeof(order));
}

void guard_retire(struct guard *guard, uint32_t tree)
{
	const struct order order = { ORDER_RETIRE, .process.tree = tree };

	tell(guard, &order, sizeof(order));
}

int guard_fd(const struct guard *guard)
{
	return guard->notices;
}

bool guard_take_notice(struct guard *guard, struct notice *notice)
{
	ssize_t size = recv(guard->notices, notice, sizeof(*notice), MSG_DONTWAIT);

	guard->has_ended |= !size;
	return size == sizeof(*notice);
}

bool guard_has_ended(const struct guard *guard)
{
	return guard->has_ended;
}

/* The guard shows that it is alive after each child. If it falls silent, it is left to itself. */
void guard_finish(struct guard *guard, void (*warn)(struct error *warning))
{
	struct notice notice = { 0 };

	if (!guard)
		return;
	tell(guard, &(struct order){ .kind = ORDER_FINISH }, sizeof(struct order));
	while (!guard->has_ended && notice.kind != NOTICE_STAYING &&
	       poll(&(struct pollfd){ guard->notices, POLLIN, 0 }, 1, TIMEOUT_SECONDS * 1000))
		if (guard_take_notice(guard, &notice) && notice.kind == NOTICE_FAILURE)
			warn(error_new(notice.remedy, "%s", notice.cause));
	waitpid(guard->pid, NULL, guard->has_ended ? 0 : WNOHANG);
	close(guard->orders);
	close(guard->notices);
	free(guard);
}

/* Any user can lock the directory, so the wait has an end. */
void guard_claim(const struct process *process)
{
	uint64_t deadline = now() + CLAIMING_TIME;

	while (flock(process->directory, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK &&
	       now() < deadline)
		usleep(1000);
}

void guard_release(const struct process *process)
{
	flock(process->directory, LOCK_UN);
}
