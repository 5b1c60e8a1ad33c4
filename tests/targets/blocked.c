/* The only thread is in system calls that a pause would disturb, and says how they went.
 *
 * With FORBID in the environment, a seccomp filter kills it for the call of that number. */
#include "filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The kernel keeps the registers of the arguments, and so must whatever stands in for it. */
static long call(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	long di = a, si = b, dx = c;

	__asm__ volatile("syscall"
			 : "+a"(number), "+D"(di), "+S"(si), "+d"(dx), "+r"(r10), "+r"(r8), "+r"(r9)
			 :
			 : "rcx", "r11", "memory");
	require(di == a && si == b && dx == c && r10 == d && r8 == e && r9 == f);
	return number;
}

static long in_milliseconds(const struct timespec *time)
{
	return time->tv_sec * 1000 + time->tv_nsec / 1000000;
}

static struct epoll_event event = { .events = EPOLLIN };

static long in_epoll(struct timespec *time)
{
	return call(SYS_epoll_wait, epoll_create1(0), (long)&event, 1, in_milliseconds(time), 0, 0);
}

/* A child keeps adding 0 to an eventfd. That wakes the thread inside the kernel, for nothing. */
static long in_stirred_epoll(struct timespec *time)
{
	int epoll = epoll_create1(0), counter = eventfd(0, 0);
	pid_t parent = getpid();

	require(!epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event));
	if (!fork()) {
		while (getppid() == parent && !eventfd_write(counter, 0))
			usleep(50000);
		_exit(0);
	}
	return call(SYS_epoll_pwait, epoll, (long)&event, 1, in_milliseconds(time), 0, 0);
}

static long in_epoll_pwait2(struct timespec *time)
{
	return call(SYS_epoll_pwait2, epoll_create1(0), (long)&event, 1, (long)time, 0, 0);
}

/* The semaphore is in a namespace of its own, so that it goes with the process. */
static long in_semtimedop(struct timespec *time)
{
	struct sembuf take = { .sem_op = -1 };

	require(!unshare(CLONE_NEWIPC));
	return call(SYS_semtimedop, semget(IPC_PRIVATE, 1, 0600), (long)&take, 1, (long)time, 0, 0);
}

static long in_getevents(struct timespec *time)
{
	aio_context_t context = 0;
	struct io_event done;

	require(!syscall(SYS_io_setup, 1, &context));
	return call(SYS_io_getevents, (long)context, 1, 1, (long)&done, (long)time, 0);
}

static long in_poll(struct timespec *time)
{
	return call(SYS_poll, 0, 0, in_milliseconds(time), 0, 0, 0);
}

static long in_nanosleep(struct timespec *time)
{
	return call(SYS_clock_nanosleep, CLOCK_BOOTTIME, 0, (long)time, 0, 0, 0);
}

static long in_futex(struct timespec *time)
{
	int word = 0;

	return call(SYS_futex, (long)&word, FUTEX_WAIT_PRIVATE, 0, (long)time, 0, 0);
}

static long in_sigtimedwait(struct timespec *time)
{
	uint64_t none = 0;

	return call(SYS_rt_sigtimedwait, (long)&none, 0, (long)time, sizeof(none), 0, 0);
}

static long in_ring(struct timespec *time)
{
	struct io_uring_getevents_arg extended = { .ts = (uintptr_t)time };
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });

	return call(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
		    (long)&extended, sizeof(extended));
}

static int sockets[2];

static long in_recv(struct timespec *time)
{
	const struct timeval timeout = { time->tv_sec, time->tv_nsec / 1000 };
	char byte;

	require(!setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	return call(SYS_recvfrom, sockets[0], (long)&byte, 1, 0, 0, 0);
}

/* More than the socket holds. */
static long in_send(struct timespec *time)
{
	static char bytes[16 << 20];
	const struct timeval timeout = { time->tv_sec, time->tv_nsec / 1000 };

	require(!setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)));
	return send(sockets[0], bytes, sizeof(bytes), 0);
}

/* A child sends a byte once a line has come. */
static long in_answered_recv(struct timespec *time)
{
	if (!fork()) {
		say_and_wait("");
		_exit(write(sockets[1], "", 1) != 1);
	}
	return in_recv(time);
}

/* It has one byte of the two that it wants. */
static long under_low_water(struct timespec *time)
{
	char bytes[2];

	require(!setsockopt(sockets[0], SOL_SOCKET, SO_RCVLOWAT, &(int){ 2 }, sizeof(int)) &&
		write(sockets[1], "", 1) == 1);
	return read(sockets[0], bytes, sizeof(bytes));
}

static long in_vfork(struct timespec *time)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (!vfork())
		_exit(nanosleep(time, NULL));
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	return 0;
}

/* Until a line comes, it computes for a moment and then makes a transfer. Returns how many of the
 * transfers were short. */
static long in_transfers(struct timespec *time, long number, int fd, long size)
{
	char *bytes = calloc(size, 1);
	long short_ones = 0;

	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0)) {
		for (double end = now() + (double)time->tv_nsec / 1e9; now() < end;)
			;
		short_ones += syscall(number, fd, bytes, size) != size;
	}
	free(bytes);
	return short_ones;
}

/* Each is of more than a pipe holds. */
static long in_writes(struct timespec *time)
{
	char bytes[4096];
	int ends[2];

	require(!pipe(ends));
	if (!fork()) {
		close(ends[1]);
		while (read(ends[0], bytes, sizeof(bytes)) > 0)
			;
		_exit(0);
	}
	return in_transfers(time, SYS_write, ends[1], 256 << 10);
}

/* The thread never sleeps, and is nearly always in a call that any stop would cut short. */
static long in_long_reads(struct timespec *time)
{
	return in_transfers(time, SYS_read, open("/dev/zero", O_RDONLY), 16 << 20);
}

/* It makes no call at all. */
static long in_loop(struct timespec *time)
{
	while (use(time))
		;
	return 0;
}

static long in_writes_without_signals(struct timespec *time)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	return in_writes(time);
}

/* Until a line comes, it computes for a moment and then blocks all signals for its calls. Returns
 * how often it has found one pending. */
static long in_masking(struct timespec *time)
{
	sigset_t all, pending;
	long found = 0;

	sigfillset(&all);
	for (bool is_over = false; !is_over; sigprocmask(SIG_UNBLOCK, &all, NULL)) {
		for (double end = now() + (double)time->tv_nsec / 1e9; now() < end;)
			;
		sigprocmask(SIG_BLOCK, &all, NULL);
		found += !sigpending(&pending) && sigismember(&pending, SIGURG);
		is_over = poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0);
	}
	return found;
}

static void on_signal(int number)
{
}

/* The arguments are a way, and a time in microseconds. */
int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		long (*block)(struct timespec *time);
	} ways[] = {
		{ "epoll", in_epoll },
		{ "stirred", in_stirred_epoll },
		{ "epoll_pwait2", in_epoll_pwait2 },
		{ "semtimedop", in_semtimedop },
		{ "getevents", in_getevents },
		{ "poll", in_poll },
		{ "nanosleep", in_nanosleep },
		{ "futex", in_futex },
		{ "send", in_send },
		{ "long-reads", in_long_reads },
		{ "loop", in_loop },
		{ "sigtimedwait", in_sigtimedwait },
		{ "ring", in_ring },
		{ "recv", in_recv },
		{ "answered", in_answered_recv },
		{ "low-water", under_low_water },
		{ "vfork", in_vfork },
		{ "masking", in_masking },
		{ "writes", in_writes },
		{ "masked-writes", in_writes_without_signals },
	};
	long microseconds = strtol(argv[2], NULL, 10);
	struct timespec time = { microseconds / 1000000, microseconds % 1000000 * 1000 };
	const char *forbidden = getenv("FORBID");

	if (forbidden)
		filter_call(strtol(forbidden, NULL, 10), SECCOMP_RET_KILL_PROCESS);
	signal(SIGUSR1, on_signal);
	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(ways[i].name, argv[1]) != 0)
			continue;
		say("ready\n");

		double start = now();
		long result = ways[i].block(&time);

		dprintf(STDOUT_FILENO, "returned %ld %f\n", result, now() - start);
	}
	say_and_wait("");
	return 0;
}
