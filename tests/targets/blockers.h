/* System calls that never return, unless something disturbs them. */
#pragma once

#include "target.h"

#include <cerrno>
#include <csignal>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static const time_t forever = 100000;
static const size_t long_transfer = 4 << 20;
static int never_written[2], never_read[2], timed_sockets[2], half_sent[2];

static void require_that(bool condition, const char *what)
{
	if (condition)
		return;
	dprintf(STDERR_FILENO, "harmed: %s, errno %d\n", what, errno);
	abort();
}

static char *transfer_buffer()
{
	return (char *)mmap(nullptr, long_transfer, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Having submitted a read, or nothing. */
static long wait_for_ring(unsigned submissions)
{
	io_uring_params sizes = {};
	int ring = (int)syscall(SYS_io_uring_setup, 1, &sizes);
	auto map = [ring](off_t part) {
		return mmap(nullptr, sizeof(io_uring_sqe), PROT_READ | PROT_WRITE, MAP_SHARED, ring,
			    part);
	};

	require_that(ring >= 0, "io_uring_setup");

	auto *request = (io_uring_sqe *)map(IORING_OFF_SQES);

	request->opcode = IORING_OP_READ;
	request->fd = never_written[0];
	request->addr = (uintptr_t)transfer_buffer();
	request->len = 1;
	*(unsigned *)((char *)map(IORING_OFF_SQ_RING) + sizes.sq_off.tail) = submissions;
	return syscall(SYS_io_uring_enter, ring, submissions, 1, IORING_ENTER_GETEVENTS, nullptr,
		       0);
}

static const struct {
	const char *name;
	long (*call)();
} blockers[] = {
	{ "epoll_wait",
	  [] {
		  epoll_event event;

		  return (long)epoll_wait(epoll_create1(0), &event, 1, forever * 1000);
	  } },
	{ "sigtimedwait",
	  [] {
		  const timespec time = { forever, 0 };
		  sigset_t none;

		  sigemptyset(&none);
		  return (long)sigtimedwait(&none, nullptr, &time);
	  } },
	{ "recv", [] { return recv(timed_sockets[0], transfer_buffer(), 1, 0); } },
	{ "recv-all", [] { return recv(half_sent[0], transfer_buffer(), 2, MSG_WAITALL); } },
	{ "read", [] { return read(never_written[0], transfer_buffer(), 1); } },
	{ "write", [] { return write(never_read[1], transfer_buffer(), long_transfer); } },
	{ "ring", [] { return wait_for_ring(0); } },
	{ "submit", [] { return wait_for_ring(1); } },
	{ "sleep", [] { return (long)sleep(forever); } },
	{ "poll", [] { return (long)poll(nullptr, 0, forever * 1000); } },
	{ "pause", [] { return (long)pause(); } },
};

static void prepare_to_block()
{
	const timeval time = { forever, 0 };

	require(!pipe(never_written) && !pipe(never_read) &&
		!socketpair(AF_UNIX, SOCK_STREAM, 0, timed_sockets) &&
		!socketpair(AF_UNIX, SOCK_STREAM, 0, half_sent) &&
		!setsockopt(timed_sockets[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)) &&
		write(half_sent[1], "", 1) == 1);
}

static void block_in(const char *name, long (*call)())
{
	call();
	require_that(false, name);
}
