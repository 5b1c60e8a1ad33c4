#include "user/remote/activity.h"

#include "user/base/text.h"
#include "user/process/threads.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* The time-out of a restartable call matters only if sleep_may_begin_anew(). */
static const struct blocking_call blocking_calls[] = {
	{ SYS_futex, ACTIVITY_RESTARTABLE, IN_TIMESPEC, 3 },
	{ SYS_restart_syscall, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_nanosleep, ACTIVITY_RESTARTABLE, IN_TIMESPEC, 0 },
	{ SYS_clock_nanosleep, ACTIVITY_RESTARTABLE, IN_TIMESPEC, 2 },
	{ SYS_poll, ACTIVITY_RESTARTABLE, IN_MILLISECONDS, 2 },
	{ SYS_ppoll, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_select, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_pselect6, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_wait4, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_waitid, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_pause, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_rt_sigsuspend, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_futex_waitv, ACTIVITY_RESTARTABLE, NOT_TIMED, 0 },
	{ SYS_epoll_wait, ACTIVITY_REPEATABLE, IN_MILLISECONDS, 3 },
	{ SYS_epoll_pwait, ACTIVITY_REPEATABLE, IN_MILLISECONDS, 3 },
	{ SYS_epoll_pwait2, ACTIVITY_REPEATABLE, IN_TIMESPEC, 3 },
	{ SYS_rt_sigtimedwait, ACTIVITY_REPEATABLE, IN_TIMESPEC, 2 },
	{ SYS_semop, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_semtimedop, ACTIVITY_REPEATABLE, IN_TIMESPEC, 3 },
	{ SYS_accept, ACTIVITY_REPEATABLE, IN_FILE, 0 },
	{ SYS_accept4, ACTIVITY_REPEATABLE, IN_FILE, 0 },
	{ SYS_read, ACTIVITY_REPEATABLE, IN_FILE, 0 },
	{ SYS_readv, ACTIVITY_REPEATABLE, IN_FILE, 0 },
	{ SYS_recvfrom, ACTIVITY_REPEATABLE, IN_FILE, 0 },
	{ SYS_recvmsg, ACTIVITY_REPEATABLE, IN_FILE, 0 },
	{ SYS_msgrcv, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_mq_timedreceive, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_flock, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_fcntl, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_openat, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_open, ACTIVITY_REPEATABLE, NOT_TIMED, 0 },
	{ SYS_io_getevents, ACTIVITY_REPEATABLE, IN_TIMESPEC, 4 },
	{ SYS_io_uring_enter, ACTIVITY_REPEATABLE, IN_RING_ARGUMENTS, 4 },
	{ SYS_write, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_writev, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_sendto, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_sendmsg, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_sendmmsg, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_recvmmsg, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_sendfile, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_splice, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
	{ SYS_connect, ACTIVITY_UNSAFE, NOT_TIMED, 0 },
};

const struct blocking_call *blocking_call_find(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(blocking_calls); i++)
		if (blocking_calls[i].number == number)
			return &blocking_calls[i];
	return NULL;
}

/* A call that has sent something off, or waits for several things, returns what it has so far. */
static bool may_do_part(long number, const uint64_t *arguments)
{
	switch (number) {
	case SYS_recvfrom:
		return arguments[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return arguments[2] & MSG_WAITALL;
	case SYS_io_getevents:
		return arguments[1] > 1;
	case SYS_io_uring_enter:
		return (uint32_t)arguments[1] || (uint32_t)arguments[2] > 1;
	default:
		return false;
	}
}

static enum activity activity_in(long number, const uint64_t *arguments)
{
	const struct blocking_call *call = blocking_call_find(number);

	return call && !may_do_part(number, arguments) ? call->activity : ACTIVITY_UNSAFE;
}

/* The kernel says "running"; or gives a call's number and arguments, or -1, and then sp and pc. */
struct syscall_state thread_syscall_state(pid_t thread)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "syscall");
	char line[256] = "", *next = line;
	uint64_t words[8] = { 0 };
	size_t count = 0;

	if (file && fgets(line, sizeof(line), file) && starts_with(line, "running"))
		return (struct syscall_state){ .activity = ACTIVITY_RUNNING };

	long number = strtol(line, &next, 10);

	while (count < ARRAY_SIZE(words) && *next == ' ')
		words[count++] = strtoull(next, &next, 16);
	if (count >= 2 && !words[count - 1])
		return (struct syscall_state){ .activity = ACTIVITY_GONE };
	if (count < 2)
		return (struct syscall_state){ .activity = thread_read_status(thread).is_gone
								   ? ACTIVITY_GONE
								   : ACTIVITY_RUNNING };

	struct syscall_state syscall_state = {
		.activity = number < 0 ? ACTIVITY_RUNNING : activity_in(number, words),
		.call = number,
		.sp = words[count - 2],
		.pc = words[count - 1],
	};

	memcpy(syscall_state.arguments, words, (count - 2) * sizeof(*words));
	return syscall_state;
}
