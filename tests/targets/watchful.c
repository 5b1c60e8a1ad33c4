/* The only thread waits for its input to end, in the way that its argument names, and notices if
 * anything about it changes meanwhile. */
#include "target.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/rseq.h>

static volatile sig_atomic_t input_came;

static void on_input(int number)
{
	input_came = 1;
}

/* Spins with a value of its own in each register that a system call takes, and the carry set. */
static void hold_registers(long unused)
{
	register long r8 __asm__("r8") = 8, r9 __asm__("r9") = 9, r10 __asm__("r10") = 10;
	register long r11 __asm__("r11") = 11;
	long a = 1, b = 2, c, d = 4, si = 5, di = 6;
	char carry;

	__asm__ volatile("stc; 1: mov %[came], %%ecx; jrcxz 1b; setc %[carry]"
			 : "+a"(a), "+b"(b), "=&c"(c), "+d"(d), "+S"(si), "+D"(di), "+r"(r8),
			   "+r"(r9), "+r"(r10), "+r"(r11), [carry] "=m"(carry)
			 : [came] "m"(input_came));
	require(carry && a == 1 && b == 2 && d == 4 && si == 5 && di == 6 && r8 == 8 && r9 == 9 &&
		r10 == 10 && r11 == 11);
}

/* Spins in a restartable sequence. The kernel forgets the sequence if it finds the thread outside,
 * so one that is put back without an abort is in there unprotected. */
static void stay_in_sequence(long unused)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);

	require(__rseq_size != 0);
	while (!input_came)
		__asm__ volatile(
			".pushsection .data; .balign 32\n"
			"0: .long 0, 0; .quad 1f, 2f - 1f, 3f\n"
			".popsection\n"
			"lea 0b(%%rip), %%rax; mov %%rax, %[sequence]\n"
			"1: cmp %%rax, %[sequence]; jne 2f; cmpl $0, %[came]; je 1b; jmp 3f\n"
			"2: ud2; .long %c[signature]\n"
			"3:"
			: [sequence] "+m"(area->rseq_cs)
			: [came] "m"(input_came), [signature] "i"(RSEQ_SIG)
			: "rax", "cc");
}

static void wait_in_poll(long unused)
{
	require(poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 1000000) == 1);
}

static void wait_in_epoll(long poller)
{
	require(epoll_wait((int)poller, &(struct epoll_event){ 0 }, 1, 1000000) == 1);
}

static void be_told_of_input(long unused)
{
	signal(SIGIO, on_input);
	fcntl(STDIN_FILENO, F_SETOWN, getpid());
	fcntl(STDIN_FILENO, F_SETFL, O_ASYNC);
}

static void use_each_entry(void)
{
	for (int i = 0; i < 100; i++) {
		void *block;

		require(!posix_memalign(&block, 16, 100));
		free(use(realloc(use(block), 200)));
		free(use(calloc(10, 10)));
		free(use(memalign(16, 100)));
		free(use(malloc(100)));
	}
}

int main(int argc, char **argv)
{
	static const struct scene ways[] = {
		{ "registers", hold_registers, be_told_of_input },
		{ "sequence", stay_in_sequence, be_told_of_input },
		{ "poll", wait_in_poll, NULL },
		{ "epoll", wait_in_epoll, NULL },
		{ NULL, NULL, NULL },
	};
	const struct scene *way = find_scene(ways, argv[1]);
	int poller = epoll_create1(0), first_free = dup(STDIN_FILENO);
	sigset_t mask;

	close(first_free);
	epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){ .events = EPOLLIN });
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (way->prepare)
		way->prepare(0);
	say("ready\n");
	way->play(poller);
	sigprocmask(SIG_SETMASK, NULL, &mask);
	require(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGTERM));
	require(dup(STDIN_FILENO) == first_free);
	use_each_entry();
	say("done\n");
	return 0;
}
