#include "user/gate/activity.h"

#include "user/base/text.h"
#include "user/gate/thread.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Each of these that fails with EINTR has done nothing, so it can be made again. */
static const struct blocking_call {
	short number;
	enum activity activity;
} blocking_calls[] = {
	{ SYS_futex, ACTIVITY_RESTING },
	{ SYS_restart_syscall, ACTIVITY_RESTING },
	{ SYS_nanosleep, ACTIVITY_RESTING },
	{ SYS_clock_nanosleep, ACTIVITY_RESTING },
	{ SYS_poll, ACTIVITY_RESTING },
	{ SYS_ppoll, ACTIVITY_RESTING },
	{ SYS_select, ACTIVITY_RESTING },
	{ SYS_pselect6, ACTIVITY_RESTING },
	{ SYS_wait4, ACTIVITY_RESTING },
	{ SYS_waitid, ACTIVITY_RESTING },
	{ SYS_pause, ACTIVITY_RESTING },
	{ SYS_rt_sigsuspend, ACTIVITY_RESTING },
	{ SYS_futex_waitv, ACTIVITY_RESTING },
	{ SYS_epoll_wait, ACTIVITY_WAITING },
	{ SYS_epoll_pwait, ACTIVITY_WAITING },
	{ SYS_epoll_pwait2, ACTIVITY_WAITING },
	{ SYS_rt_sigtimedwait, ACTIVITY_WAITING },
	{ SYS_semop, ACTIVITY_WAITING },
	{ SYS_semtimedop, ACTIVITY_WAITING },
	{ SYS_accept, ACTIVITY_WAITING },
	{ SYS_accept4, ACTIVITY_WAITING },
	{ SYS_read, ACTIVITY_WAITING },
	{ SYS_readv, ACTIVITY_WAITING },
	{ SYS_recvfrom, ACTIVITY_WAITING },
	{ SYS_recvmsg, ACTIVITY_WAITING },
	{ SYS_msgrcv, ACTIVITY_WAITING },
	{ SYS_mq_timedreceive, ACTIVITY_WAITING },
	{ SYS_flock, ACTIVITY_WAITING },
	{ SYS_fcntl, ACTIVITY_WAITING },
	{ SYS_openat, ACTIVITY_WAITING },
	{ SYS_open, ACTIVITY_WAITING },
	{ SYS_io_getevents, ACTIVITY_WAITING },
	{ SYS_io_uring_enter, ACTIVITY_WAITING },
	{ SYS_write, ACTIVITY_DELICATE },
	{ SYS_writev, ACTIVITY_DELICATE },
	{ SYS_sendto, ACTIVITY_DELICATE },
	{ SYS_sendmsg, ACTIVITY_DELICATE },
	{ SYS_sendmmsg, ACTIVITY_DELICATE },
	{ SYS_recvmmsg, ACTIVITY_DELICATE },
	{ SYS_sendfile, ACTIVITY_DELICATE },
	{ SYS_splice, ACTIVITY_DELICATE },
	{ SYS_connect, ACTIVITY_DELICATE },
};

static const struct blocking_call *find_call(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(blocking_calls); i++)
		if (blocking_calls[i].number == number)
			return &blocking_calls[i];
	return NULL;
}

bool call_can_be_repeated(long number)
{
	return find_call(number);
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
	const struct blocking_call *call = find_call(number);

	return call && !may_do_part(number, arguments) ? call->activity : ACTIVITY_DELICATE;
}

/* The kernel says "running"; or gives a call's number and arguments, or -1, and then sp and pc. */
struct whereabouts thread_whereabouts(pid_t thread)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "syscall");
	char line[256] = "", *next = line;
	uint64_t words[8] = { 0 };
	size_t count = 0;

	if (file && fgets(line, sizeof(line), file) && starts_with(line, "running"))
		return (struct whereabouts){ .activity = ACTIVITY_RUNNING };

	long number = strtol(line, &next, 10);

	while (count < ARRAY_SIZE(words) && *next == ' ')
		words[count++] = strtoull(next, &next, 16);
	if (count >= 2 && !words[count - 1])
		return (struct whereabouts){ .activity = ACTIVITY_GONE };
	if (count < 2)
		return (struct whereabouts){ .activity = thread_read_status(thread).is_gone
								 ? ACTIVITY_GONE
								 : ACTIVITY_RUNNING };

	struct whereabouts whereabouts = {
		.activity = number < 0 ? ACTIVITY_RUNNING : activity_in(number, words),
		.call = number,
		.sp = words[count - 2],
		.pc = words[count - 1],
	};

	memcpy(whereabouts.arguments, words, (count - 2) * sizeof(*words));
	return whereabouts;
}
