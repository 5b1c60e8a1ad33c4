/* A process under seccomp filters, which kill it for the system call that its argument numbers. Or
 * one that intercepts its own calls. */
#include "filter.h"

#include <pthread.h>
#include <sys/mman.h>

/* Two filters, one on the other. The first kills for CALL, and the second for writable code. */
static void confine(long call)
{
	struct sock_filter by_protection[] = {
		LOAD_FIELD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 4),
		LOAD_FIELD(args[2]),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROT_WRITE | PROT_EXEC),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_WRITE | PROT_EXEC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	filter_call(call, SECCOMP_RET_KILL_PROCESS);
	add_filter(by_protection, sizeof(by_protection) / sizeof(*by_protection));
}

static void *sleep_on(void *unused)
{
	sleep(100000);
	abort();
}

static void confine_with_sleeper(long call)
{
	pthread_t sleeper;

	confine(call);
	require(!pthread_create(&sleeper, NULL, sleep_on, NULL));
}

/* As Wine does. For now it lets them all through. */
static void intercept(long unused)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

	require(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
}

SITE static void leak(long unused)
{
	use(malloc(1000));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "leak", leak, confine_with_sleeper },
		{ "intercepting", leak, intercept },
		{ NULL },
	};

	return play(scenes, argv);
}
