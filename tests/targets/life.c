/* Forks, execs, libraries that come and go, and ways to end. */
#include "target.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define URETPROBE_CALL 335

#define LEAKER(name, size)          \
	SITE static void name(void) \
	{                           \
		use(malloc(size));  \
	}

LEAKER(in_parent, 1000)
LEAKER(in_child, 2000)
LEAKER(before_exec, 3000)
LEAKER(in_survivor, 4000)

/* Runs the program that NEXT names. */
static void *run_next(void *unused)
{
	execl(getenv("NEXT") ?: "", "next", "leak", "10", NULL);
	_exit(71);
}

static void forks(long unused)
{
	in_parent();
	if (!fork()) {
		in_child();
		_exit(3);
	}
	wait(NULL);
	setenv("NOW", "1", 1);
	if (!vfork()) /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
		run_next(NULL); /* NOLINT(clang-analyzer-unix.Vfork) */
	wait(NULL);
	if (!getenv("ALONE"))
		unsetenv("NOW");
	in_parent();
}

static void execs(long from_thread)
{
	pthread_t thread;

	before_exec();
	if (!from_thread)
		run_next(NULL);
	require(!pthread_create(&thread, NULL, run_next, NULL));
	pause();
}

static void *outlive_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	say_and_wait("ready\n");
	for (int i = 0; i < 10; i++)
		in_survivor();
	say_and_wait("done\n");
	exit(0);
}

static void end_main_thread(long unused)
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, outlive_main, (void *)pthread_self()));
	pthread_exit(NULL);
}

static void *exec_after_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	say_and_wait("ready\n");
	return run_next(NULL);
}

static void leave_exec_to_thread(long unused)
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, exec_after_main, (void *)pthread_self()));
	pthread_exit(NULL);
}

static void *allocate_once(void *stay)
{
	free(use(malloc(1)));
	while (stay)
		pause();
	return NULL;
}

/* Threads come and go, but for each hundredth, which ends with the process. */
static void brief_threads(long count)
{
	pthread_t thread;

	for (long i = 0; i < count; i++) {
		void *stay = i % 100 ? NULL : &thread;

		require(!pthread_create(&thread, NULL, allocate_once, stay));
		if (!stay)
			pthread_join(thread, NULL);
	}
}

SITE static void visit(const char *path, size_t size)
{
	void *library = dlopen(path, RTLD_NOW);

	require(library && !unlink(path));
	for (int i = 0; i < 20; i++) {
		((void (*)(size_t))dlsym(library, "plugin"))(size);
		usleep(5000);
	}
	dlclose(library);
	use(NULL);
}

static void plugins(long unused)
{
	visit("./first.so", 100);
	visit("./second.so", 200);
	use(NULL);
}

/* Loads LIBRARY, waits, and calls the functions that MALLOC and FREE name. */
SITE static void late_allocator(long unused)
{
	void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);

	require(library != NULL);

	void *(*allocate)(size_t) = dlsym(library, getenv("MALLOC") ?: "");
	void (*release)(void *) = dlsym(library, getenv("FREE") ?: "");

	say_and_wait("loaded\n");
	for (int i = 0; i < 30; i++) {
		use(allocate(700));
		release(allocate(900));
	}
	if (getenv("UNLOAD"))
		dlclose(library);
}

/* As a JIT does that never has code both writable and executable. */
static void code_in_memory_files(long count)
{
	while (count--) {
		int file = memfd_create("code", 0);

		require(!ftruncate(file, 4096));

		void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);

		usleep(10000);
		munmap(code, 4096);
		close(file);
	}
}

/* The child's SIGCHLD is ignored, so it must not end the wait. */
static void wait_quietly(long unused)
{
	struct epoll_event event;

	if (!fork())
		_exit(usleep(100000));
	require(epoll_wait(epoll_create1(0), &event, 1, 400) == 0);
}

static void trap_system_call(int signal)
{
}

/* VERDICT is for the system calls whose numbers pass TEST against NUMBER. */
static void add_filter(unsigned short test, unsigned number, unsigned verdict)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | test | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, program }));
}

/* A call that seccomp traps returns its own number, which looks like an address. */
static void trapped(long unused)
{
	use(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	signal(SIGSYS, trap_system_call);
	add_filter(BPF_JEQ, SYS_mmap, SECCOMP_RET_TRAP);
	use(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* Like a container's: it kills for any system call newer than it knows. */
static void filter_system_calls(long unused)
{
	add_filter(BPF_JGE, URETPROBE_CALL, SECCOMP_RET_KILL_PROCESS);
}

SITE static void filtered(long unused)
{
	use(calloc(5, 100));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "forks", forks, NULL },
		{ "execs", execs, NULL },
		{ "main-ends", end_main_thread, NULL },
		{ "main-has-ended", NULL, end_main_thread },
		{ "survivor-execs", NULL, leave_exec_to_thread },
		{ "brief-threads", brief_threads, NULL },
		{ "memory-files", code_in_memory_files, NULL },
		{ "waits", wait_quietly, NULL },
		{ "trapped", trapped, NULL },
		{ "plugins", plugins, NULL },
		{ "late-allocator", late_allocator, NULL },
		{ "filtered", filtered, filter_system_calls },
		{ NULL, NULL, NULL },
	};

	if (argc > 2 && !strcmp(argv[1], "runs-filtered")) {
		add_filter(BPF_JEQ, URETPROBE_CALL, SECCOMP_RET_ERRNO | EPERM);
		return execv(argv[2], argv + 2);
	}
	return play(scenes, argv);
}
