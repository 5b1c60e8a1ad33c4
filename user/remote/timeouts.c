#include "user/remote/timeouts.h"

#include "user/remote/memory.h"
#include "user/remote/seccomp.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#define NO_TIMEOUT UINT64_MAX
#define LONGEST_TIMEOUT_SECONDS UINT32_MAX /* one that is longer is as good as none */
#define LONG_PAUSE (500 * MILLISECOND)
#define THREAD_PIDFD O_EXCL /* from Linux 6.9 */

static bool has_given_length(const struct syscall_state *sleep)
{
	const uint64_t *arguments = sleep->arguments;

	switch (sleep->call) {
	case SYS_poll:
		return (int)arguments[2] > 0;
	case SYS_clock_nanosleep:
		return !(arguments[1] & TIMER_ABSTIME);
	case SYS_futex:
		return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && arguments[3];
	default:
		return sleep->call == SYS_nanosleep;
	}
}

bool sleep_may_begin_anew(pid_t thread, const struct syscall_state *syscall_state)
{
	return has_given_length(syscall_state) && thread_read_status(thread).has_seccomp;
}

/* Each function that reads a time-out returns false if the wait is not to be interrupted. */
static bool read_timespec(struct memory *memory, uint64_t address, uint64_t *timeout)
{
	struct timespec time;

	if (!address || !memory_read(memory, address, &time, sizeof(time)))
		return !address;
	if ((uint64_t)time.tv_sec <= LONGEST_TIMEOUT_SECONDS)
		*timeout = time.tv_sec * SECOND + time.tv_nsec;
	return true;
}

/* Later kernels have more flags, and a second time-out in the place of the padding. */
static bool read_ring_timeout(struct memory *memory, const uint64_t *arguments, uint64_t *timeout)
{
	const uint32_t absolute_time = 1 << 5, flags = arguments[3];
	struct {
		uint64_t mask;
		uint32_t mask_size, least_wait;
		uint64_t time;
	} extended;

	if (!(flags & IORING_ENTER_EXT_ARG))
		return true;
	return flags < 2 * absolute_time &&
	       memory_read(memory, arguments[4], &extended, sizeof(extended)) &&
	       !extended.least_wait &&
	       (flags & absolute_time || read_timespec(memory, extended.time, timeout));
}

static int copy_descriptor(const struct process *process, pid_t thread, int fd)
{
	SCOPED_FD int own = (int)syscall(SYS_pidfd_open, thread, THREAD_PIDFD);

	return (int)syscall(SYS_pidfd_getfd, own < 0 ? process->pidfd : own, fd, 0);
}

/* With a low-water mark, the call may have taken some bytes already. A socket's time-out is not the
 * thread's to change, so the rest of it will be spent in poll. */
static bool read_socket_timeout(pid_t thread, int socket, uint64_t *timeout)
{
	struct timeval time;
	int least_bytes;

	if (getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least_bytes,
		       &(socklen_t){ sizeof(int) }) ||
	    getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &time, &(socklen_t){ sizeof(time) }))
		return false;
	if ((time.tv_sec || time.tv_usec) && time.tv_sec <= LONGEST_TIMEOUT_SECONDS)
		*timeout = time.tv_sec * SECOND + time.tv_usec * (MILLISECOND / 1000);
	return least_bytes <= 1 && (*timeout == NO_TIMEOUT || thread_may_call(thread, SYS_poll));
}

/* A terminal in raw mode can be set to wait for several bytes, or for a time. */
static bool returns_at_first_input(int device)
{
	struct termios settings;

	return tcgetattr(device, &settings) || settings.c_lflag & ICANON ||
	       settings.c_cc[VMIN] == 1;
}

/* Pipes, and files with no inode of their own such as an eventfd, wait only for their first byte.
 * A read from a file system that sleeps may be half done. */
static bool read_file_timeout(const struct process *process, pid_t thread, int fd,
			      uint64_t *timeout)
{
	SCOPED char *path = xasprintf("/proc/%d/fd/%d", thread, fd);
	struct statx status;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status))
		return false;
	if (S_ISSOCK(status.stx_mode) || S_ISCHR(status.stx_mode)) {
		SCOPED_FD int copy = copy_descriptor(process, thread, fd);

		return copy >= 0 &&
		       (S_ISCHR(status.stx_mode) ? returns_at_first_input(copy)
						 : read_socket_timeout(thread, copy, timeout));
	}
	return S_ISFIFO(status.stx_mode) || !(status.stx_mode & S_IFMT);
}

static bool read_timeout(const struct wait *wait, const struct process *process, uint64_t *timeout)
{
	const struct blocking_call *call = blocking_call_find(wait->syscall_state.call);
	SCOPED_MEMORY struct memory *memory = memory_open(process);

	*timeout = NO_TIMEOUT;
	if (!call || !call->form ||
	    (wait->syscall_state.activity == ACTIVITY_RESTARTABLE &&
	     !sleep_may_begin_anew(wait->thread, &wait->syscall_state)))
		return true;

	uint64_t argument = wait->syscall_state.arguments[call->argument];

	switch (call->form) {
	case IN_MILLISECONDS:
		if ((int)argument >= 0)
			*timeout = (int)argument * MILLISECOND;
		return true;
	case IN_TIMESPEC:
		return read_timespec(memory, argument, timeout);
	case IN_RING_ARGUMENTS:
		return read_ring_timeout(memory, wait->syscall_state.arguments, timeout);
	default:
		return read_file_timeout(process, wait->thread, (int)argument, timeout);
	}
}

bool wait_examine(struct wait *wait, const struct process *process, pid_t thread)
{
	uint64_t timeout;

	*wait = (struct wait){ .thread = thread, .syscall_state = thread_syscall_state(thread) };
	if ((wait->syscall_state.activity != ACTIVITY_REPEATABLE &&
	     wait->syscall_state.activity != ACTIVITY_RESTARTABLE) ||
	    !read_timeout(wait, process, &timeout))
		return false;
	if (timeout == NO_TIMEOUT)
		return true;
	if (!sleep_timer_read(thread, &wait->timer))
		return false;
	wait->is_nearly_due = wait->timer.due < now() + MIN(timeout / 2, LONG_PAUSE);
	return true;
}

static bool is_same_call(const struct syscall_state *one, const struct syscall_state *other)
{
	return one->activity == other->activity && one->call == other->call &&
	       one->pc == other->pc &&
	       !memcmp(one->arguments, other->arguments, sizeof(one->arguments));
}

/* The cheap check comes last, as the stop is to follow it at once. */
bool wait_goes_on(const struct wait *wait, const struct process *process)
{
	struct wait again;

	if (!wait_examine(&again, process, wait->thread) ||
	    again.timer.setting != wait->timer.setting)
		return false;
	again.syscall_state = thread_syscall_state(wait->thread);
	return is_same_call(&again.syscall_state, &wait->syscall_state);
}
