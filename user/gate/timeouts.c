#include "user/gate/timeouts.h"

#include "user/base/text.h"
#include "user/gate/gate_list.h"
#include "user/gate/inside/layout.h"
#include "user/gate/seccomp.h"
#include "user/gate/thread.h"
#include "user/remote/memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>

#define NO_TIMEOUT UINT64_MAX
#define LONGEST_TIMEOUT_SECONDS UINT32_MAX /* one that is longer is as good as none */
#define LONG_PAUSE (500 * MILLISECOND)
#define THREAD_PIDFD O_EXCL /* from Linux 6.9 */

enum timeout_form {
	IN_MILLISECONDS,
	IN_TIMESPEC,
	IN_RING_ARGUMENTS, /* a struct io_uring_getevents_arg */
	IN_FILE,	   /* the argument is a descriptor, which has settings */
};

/* The other calls that wait have no time-out, or an absolute one. Arguments count from 0. */
static const struct timed_call {
	short number;
	unsigned char argument;
	enum timeout_form form;
} timed_calls[] = {
	{ SYS_epoll_wait, 3, IN_MILLISECONDS },
	{ SYS_epoll_pwait, 3, IN_MILLISECONDS },
	{ SYS_epoll_pwait2, 3, IN_TIMESPEC },
	{ SYS_rt_sigtimedwait, 2, IN_TIMESPEC },
	{ SYS_semtimedop, 3, IN_TIMESPEC },
	{ SYS_io_getevents, 4, IN_TIMESPEC },
	{ SYS_io_uring_enter, 4, IN_RING_ARGUMENTS },
	{ SYS_read, 0, IN_FILE },
	{ SYS_readv, 0, IN_FILE },
	{ SYS_recvfrom, 0, IN_FILE },
	{ SYS_recvmsg, 0, IN_FILE },
	{ SYS_accept, 0, IN_FILE },
	{ SYS_accept4, 0, IN_FILE },
	/* These are waits only if sleep_may_begin_anew(). */
	{ SYS_poll, 2, IN_MILLISECONDS },
	{ SYS_nanosleep, 0, IN_TIMESPEC },
	{ SYS_clock_nanosleep, 2, IN_TIMESPEC },
	{ SYS_futex, 3, IN_TIMESPEC },
};

static const struct timed_call *find_call(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(timed_calls); i++)
		if (timed_calls[i].number == number)
			return &timed_calls[i];
	return NULL;
}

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

/* Each function that reads a time-out returns false if the wait is not to be broken off. */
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
	const struct timed_call *call = find_call(wait->syscall_state.call);
	SCOPED_MEMORY struct memory *memory = memory_open(process);

	*timeout = NO_TIMEOUT;
	if (!call || (wait->syscall_state.activity == ACTIVITY_RESTARTABLE &&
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

/* The quick look comes last, as the stop is to follow it at once. */
bool wait_goes_on(const struct wait *wait, const struct process *process)
{
	struct wait again;

	if (!wait_examine(&again, process, wait->thread) ||
	    again.timer.setting != wait->timer.setting)
		return false;
	again.syscall_state = thread_syscall_state(wait->thread);
	return is_same_call(&again.syscall_state, &wait->syscall_state);
}

/* Changes CALL so that it ends when the wait is due. What it points to goes into FRAME, which is to
 * lie at ADDRESS. */
static bool shorten(const struct wait *wait, struct memory *memory, struct system_call *call,
		    struct wait_frame *frame, uint64_t address)
{
	const struct timed_call *timed = find_call(call->number);
	uint64_t left = wait->timer.due - MIN(wait->timer.due, now());
	uint64_t milliseconds = howmany(left, MILLISECOND);
	uint64_t time = address + offsetof(struct wait_frame, time);
	uint64_t data = address + offsetof(struct wait_frame, data);
	uint64_t *argument = &call->arguments[timed->argument];

	frame->time[0] = left / SECOND;
	frame->time[1] = left % SECOND;
	switch (timed->form) {
	case IN_MILLISECONDS:
		*argument = milliseconds;
		return true;
	case IN_TIMESPEC:
		*argument = time;
		return true;
	case IN_RING_ARGUMENTS:
		if (!memory_read(memory, *argument, frame->data, sizeof(frame->data)))
			return false;
		frame->data[offsetof(struct io_uring_getevents_arg, ts) / sizeof(uint64_t)] = time;
		*argument = data;
		return true;
	default:
		memcpy(frame->data, &(struct pollfd){ (int)*argument, POLLIN, 0 },
		       sizeof(struct pollfd));
		frame->call_when_ready = call->number;
		*call = (struct system_call){ .number = SYS_poll,
					      .arguments = { data, 1, milliseconds } };
		return milliseconds <= INT_MAX;
	}
}

/* Where a thread stands that has been stopped in the gate's own wait; or 0. */
static uint64_t find_wait_in_gate(const struct process *process, struct memory *memory)
{
	struct gate_list list = { 0 };

	gate_list_read(&list, process, memory);

	const struct gate *gate = gate_list_own_gate(&list);
	uint64_t place = gate ? gate_inside(gate->header, gate->span.start).after_wait : 0;

	gate_list_clear(&list);
	return place;
}

/* The thread is left as if the stop had broken off the gate's call. So the kernel makes that call,
 * or fails it with EINTR if a handler is to run first, just as it would have the thread's own. */
void wait_resume(const struct wait *wait, const struct process *process)
{
	struct user_regs_struct registers;

	if (!wait->timer.due || ptrace(PTRACE_GETREGS, wait->thread, 0, &registers) ||
	    registers.rip != wait->syscall_state.pc ||
	    (long)registers.rax != RESTART_UNLESS_HANDLED)
		return;

	SCOPED_MEMORY struct memory *memory = memory_open_writable(process);
	struct system_call call = { .number = wait->syscall_state.call };
	struct wait_frame frame = { .return_address = registers.rip };

	memcpy(call.arguments, wait->syscall_state.arguments, sizeof(call.arguments));
	memcpy(frame.arguments, call.arguments, sizeof(frame.arguments));
	registers.rsp -= RED_ZONE_BYTES + sizeof(frame);
	registers.rip = find_wait_in_gate(process, memory);
	if (!registers.rip || !shorten(wait, memory, &call, &frame, registers.rsp) ||
	    !memory_write(memory, registers.rsp, &frame, sizeof(frame)))
		return;
	registers.orig_rax = call.number;
	registers.rdi = call.arguments[0];
	registers.rsi = call.arguments[1];
	registers.rdx = call.arguments[2];
	registers.r10 = call.arguments[3];
	registers.r8 = call.arguments[4];
	ptrace(PTRACE_SETREGS, wait->thread, 0, &registers);
}
