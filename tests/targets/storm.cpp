/* A process that notices any harm: threads that allocate, fork, throw and take signals, beside
 * threads that are blocked in system calls. It runs from "ready" until the next line, and its
 * argument is the number of busy threads. */
#include "blockers.h"

#include <atomic>
#include <malloc.h>
#include <new>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

static std::atomic<bool> stopping;
static const bool in_guest = getenv("ALLOCBPF_GUEST"); /* where all is many times slower */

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

static void mask_alarms(int how)
{
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(how, &alarm, nullptr);
}

static void work(unsigned seed)
{
	struct {
		unsigned char *block;
		size_t size;
	} held[64] = {};

	mask_alarms(SIG_UNBLOCK);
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

static void rest_with_children()
{
	pollfd input = { STDIN_FILENO, POLLIN, 0 };

	for (int i = 0; i < 30; i++)
		if (!fork())
			_exit(pause());
	say("ready\n");
	poll(&input, 1, -1);
}

/* The caller, and the threads that it starts, are spared the alarms. */
static void start_blockers_and_alarms()
{
	const timeval period = { 0, in_guest ? 20000 : 500 };
	const itimerval often = { period, period };

	mask_alarms(SIG_BLOCK);
	signal(SIGALRM, [](int) {});
	setitimer(ITIMER_REAL, &often, nullptr);
	for (const auto &blocker : blockers)
		std::thread(block_in, blocker.name, blocker.call).detach();
}

/* As a library, for java/Storm.java. */
extern "C" void Java_Storm_begin(void *env, void *type)
{
	prepare_to_block();
	start_blockers_and_alarms();
}

extern "C" void Java_Storm_work(void *env, void *type, int seed)
{
	work(seed);
}

extern "C" void Java_Storm_end(void *env, void *type)
{
	stopping = true;
}

/* The argument may instead be "parent", or name a call for the only thread to block in. */
int main(int argc, char **argv)
{
	std::vector<std::thread> workers;

	prepare_to_block();
	for (const auto &blocker : blockers) {
		if (strcmp(argv[1], blocker.name) != 0)
			continue;
		say("ready\n");
		block_in(blocker.name, blocker.call);
	}
	start_blockers_and_alarms();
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
