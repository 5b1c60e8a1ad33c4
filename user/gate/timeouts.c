#include "user/gate/timeouts.h"

#include "user/base/text.h"
#include "user/gate/inside/layout.h"
#include "user/gate/memory.h"
#include "user/gate/seccomp.h"
#include "user/gate/survey.h"
#include "user/gate/thread.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>

#define NO_TIMEOUT UINT64_MAX
#define LONGEST_TIMEOUT_SECONDS UINT32_MAX /* one that is longer is as good as none */
#define LONG_PAUSE (500 * MILLISECOND)
#define CPU_FIELD 39	    /* of a thread's "stat" */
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
};

static const struct timed_call *find_call(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(timed_calls); i++)
		if (timed_calls[i].number == number)
			return &timed_calls[i];
	return NULL;
}

/* Each function that reads a time-out returns false if the wait is not to be broken off. */
static bool read_timespec(int memory, uint64_t address, uint64_t *timeout)
{
	struct timespec time;

	if (!address || !memory_read(memory, address, &time, sizeof(time)))
		return !address;
	if ((uint64_t)time.tv_sec <= LONGEST_TIMEOUT_SECONDS)
		*timeout = time.tv_sec * SECOND + time.tv_nsec;
	return true;
}

/* Later kernels have more flags, and a second time-out in the place of the padding. */
static bool read_ring_timeout(int memory, const uint64_t *arguments, uint64_t *timeout)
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

/* With a low-water mark, the call may have taken some bytes already. */
static bool read_socket_timeout(int socket, uint64_t *timeout)
{
	struct timeval time;
	int least_bytes;

	if (getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least_bytes,
		       &(socklen_t){ sizeof(int) }) ||
	    getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &time, &(socklen_t){ sizeof(time) }))
		return false;
	if ((time.tv_sec || time.tv_usec) && time.tv_sec <= LONGEST_TIMEOUT_SECONDS)
		*timeout = time.tv_sec * SECOND + time.tv_usec * (MILLISECOND / 1000);
	return least_bytes <= 1;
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

		return copy >= 0 && (S_ISCHR(status.stx_mode) ? returns_at_first_input(copy)
							      : read_socket_timeout(copy, timeout));
	}
	return S_ISFIFO(status.stx_mode) || !(status.stx_mode & S_IFMT);
}

static bool read_timeout(const struct wait *wait, const struct process *process, uint64_t *timeout)
{
	const struct timed_call *call = find_call(wait->whereabouts.call);
	SCOPED_FD int memory = memory_open(process);

	*timeout = NO_TIMEOUT;
	if (!call)
		return true;

	uint64_t argument = wait->whereabouts.arguments[call->argument];

	switch (call->form) {
	case IN_MILLISECONDS:
		if ((int)argument >= 0)
			*timeout = (int)argument * MILLISECOND;
		return true;
	case IN_TIMESPEC:
		return read_timespec(memory, argument, timeout);
	case IN_RING_ARGUMENTS:
		return read_ring_timeout(memory, wait->whereabouts.arguments, timeout);
	default:
		return read_file_timeout(process, wait->thread, (int)argument, timeout);
	}
}

/* When the scheduler last counted time for the thread; or 0. It is given in milliseconds. */
static uint64_t last_run(pid_t thread)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "sched");
	char line[256], *fraction;

	while (file && fgets(line, sizeof(line), file)) {
		const char *colon = strchr(line, ':');

		if (!starts_with(line, "se.exec_start ") || !colon)
			continue;

		uint64_t whole = strtoull(colon + 1, &fraction, 10);

		return whole * MILLISECOND + strtoull(fraction + !!*fraction, NULL, 10);
	}
	return 0;
}

/* Each CPU has its own such clock, which only a thread on that CPU can read; 0 if we may not run
 * there. It leaves out the time of interrupts and of the hypervisor, so it errs towards a longer
 * wait. To ask for our CPU time brings our own reading up to date. */
static uint64_t scheduler_clock(unsigned cpu, uint64_t *taken_at)
{
	cpu_set_t usual, only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(usual), &usual) ||
	    sched_setaffinity(0, sizeof(only), &only))
		return 0;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){ 0 });

	uint64_t time = last_run(gettid());

	*taken_at = now();
	sched_setaffinity(0, sizeof(usual), &usual);
	return time;
}

bool wait_examine(struct wait *wait, const struct process *process, pid_t thread)
{
	uint64_t timeout;

	*wait = (struct wait){ .thread = thread, .last_run = last_run(thread) };
	wait->whereabouts = thread_whereabouts(thread);
	if (wait->whereabouts.activity != ACTIVITY_WAITING ||
	    !read_timeout(wait, process, &timeout))
		return false;
	if (timeout == NO_TIMEOUT)
		return true;

	uint64_t present = 0,
		 clock = scheduler_clock(thread_read_stat(thread, CPU_FIELD), &present);
	uint64_t waited = clock - wait->last_run;

	wait->due = present + timeout - waited;
	wait->is_nearly_due = timeout - waited < MIN(timeout / 2, LONG_PAUSE);
	return clock && wait->last_run && waited < timeout;
}

bool wait_goes_on(const struct wait *wait)
{
	if (last_run(wait->thread) != wait->last_run)
		return false;

	struct whereabouts present = thread_whereabouts(wait->thread);

	return present.activity == ACTIVITY_WAITING && present.call == wait->whereabouts.call;
}

static bool may_poll(pid_t thread)
{
	const struct system_call call = { .number = SYS_poll, .unknown = UINT8_MAX };

	return !thread_read_status(thread).has_seccomp ||
	       seccomp_judge(thread, &call) == SECCOMP_ALLOWS;
}

/* Changes CALL so that it ends when the wait is due. What it points to goes into FRAME, which is to
 * lie at ADDRESS. A socket's time-out is not the thread's to change, so it polls the socket. */
static bool shorten(const struct wait *wait, int memory, struct system_call *call,
		    struct wait_frame *frame, uint64_t address)
{
	const struct timed_call *timed = find_call(call->number);
	uint64_t left = wait->due - MIN(wait->due, now());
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
		return milliseconds <= INT_MAX && may_poll(wait->thread);
	}
}

/* Where a thread stands that has been stopped in the gate's own wait; or 0. */
static uint64_t find_wait_in_gate(const struct process *process, int memory)
{
	struct survey survey = { 0 };

	survey_take(&survey, process, memory);

	const struct gate *gate = survey_own_gate(&survey);
	uint64_t place = gate ? gate_inside(gate->header, gate->span.start).after_wait : 0;

	survey_clear(&survey);
	return place;
}

/* The thread is left as if the stop had broken off the gate's call. So the kernel makes that call,
 * or fails it with EINTR if a handler is to run first, just as it would have the thread's own. */
void wait_resume(const struct wait *wait, const struct process *process)
{
	struct user_regs_struct registers;

	if (!wait->due || ptrace(PTRACE_GETREGS, wait->thread, 0, &registers) ||
	    registers.rip != wait->whereabouts.pc || (long)registers.rax != RESTART_UNLESS_HANDLED)
		return;

	SCOPED_FD int memory = memory_open(process);
	struct system_call call = { .number = wait->whereabouts.call };
	struct wait_frame frame = { .return_address = registers.rip };

	memcpy(call.arguments, wait->whereabouts.arguments, sizeof(call.arguments));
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
