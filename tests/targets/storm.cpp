/* A process that notices any harm: threads that allocate, fork, throw and take signals, beside
 * threads that are blocked in system calls. It runs from "ready" until the next line, and its
 * argument is the number of busy threads. */
#include "target.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <malloc.h>
#include <new>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

static std::atomic<bool> stopping;
static const bool in_guest = getenv("ALLOCBPF_GUEST"); /* where all is many times slower */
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

static void *obtain(unsigned way, size_t size, void *old)
{
	void *block = nullptr;

	if (way == 0)
		return realloc(old, size);
	free(old);
	if (way == 1)
		return posix_memalign(&block, 64, size) ? nullptr : block;
	if (way == 2)
		return memalign(32, size);
	return way == 3 ? calloc(1, size) : malloc(size);
}

static void throw_and_catch()
{
	try {
		delete[] static_cast<char *>(use(new char[100]));
		use(new char[(size_t)1 << 60]);
		require_that(false, "a huge new succeeded");
	} catch (const std::bad_alloc &) {
	}
}

static void fork_and_wait()
{
	pid_t child = fork();
	int status;

	if (!child) {
		for (int i = 0; i < 100; i++)
			free(use(realloc(use(malloc(100)), 20000)));
		_exit(0);
	}
	require_that(waitpid(child, &status, 0) == child && !status, "a child");
}

static void work(unsigned seed)
{
	struct {
		unsigned char *block;
		size_t size;
	} held[64] = {};
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
	for (unsigned turn = seed * 997; !stopping; turn++) {
		auto &one = held[rand_r(&seed) % 64];

		require_that(!one.block || (one.block[0] == (unsigned char)one.size &&
					    one.block[one.size - 1] == one.block[0]),
			     "a block's contents");
		one.size = 1 + rand_r(&seed) % 3000;
		one.block = (unsigned char *)obtain(rand_r(&seed) % 8, one.size, one.block);
		require_that(one.block, "an allocation");
		one.block[0] = one.block[one.size - 1] = one.size;
		if (turn % 5003 == 0)
			throw_and_catch();
		if (turn % 100003 == 0)
			fork_and_wait();
		/* Others need the machine too. */
		if (turn % 1009 == 0)
			usleep(in_guest ? 500000 : 20000);
	}
	for (auto &one : held)
		free(one.block);
}

static char *transfer_buffer()
{
	return (char *)mmap(nullptr, long_transfer, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* None of these ever returns. */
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

static void rest_with_children()
{
	pollfd input = { STDIN_FILENO, POLLIN, 0 };

	for (int i = 0; i < 30; i++)
		if (!fork())
			_exit(pause());
	say("ready\n");
	poll(&input, 1, -1);
}

/* The argument may instead be "parent", or name a call for the only thread to block in. */
int main(int argc, char **argv)
{
	const timeval period = { 0, in_guest ? 20000 : 500 };
	const itimerval often = { period, period };
	std::vector<std::thread> workers;
	sigset_t alarm;

	prepare_to_block();
	for (const auto &blocker : blockers) {
		if (strcmp(argv[1], blocker.name) != 0)
			continue;
		say("ready\n");
		block_in(blocker.name, blocker.call);
	}
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarm, nullptr);
	signal(SIGALRM, [](int) {});
	setitimer(ITIMER_REAL, &often, nullptr);
	for (const auto &blocker : blockers)
		std::thread(block_in, blocker.name, blocker.call).detach();
	if (!strcmp(argv[1], "parent"))
		rest_with_children();
	for (long i = strtol(argv[1], nullptr, 10); i > 0; i--)
		workers.emplace_back(work, i);
	say_and_wait("ready\n");
	stopping = true;
	for (auto &worker : workers)
		worker.join();
	say("done\n");
	_exit(0);
}
