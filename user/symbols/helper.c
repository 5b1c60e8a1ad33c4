#include "user/symbols/helper.h"

#include "user/base/clock.h"
#include "user/binary/lines.h"
#include "user/binary/unlisted_functions.h"
#include "user/runtimes/table.h"
#include "user/symbols/answers.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define NOBODY 65534
#define WORKER_SECONDS 60
#define WORKER_STACK_BYTES (1 * MIB)
#define REQUESTS_FD 3

/* A request carries these, less the files that there are none of. */
enum { FD_CHANNEL, FD_MODULE, FD_DEBUG, FD_SHARED, FD_COUNT };

struct request {
	enum job job;
	size_t memory_limit;
	size_t address_count; /* they follow on the channel */
	bool has_keys;	      /* which follow those */
	int fds[FD_COUNT];
};

_Static_assert(FD_COUNT <= MAX_PASSED_FDS, "a request carries them all");

struct helper {
	pid_t pid;
	int requests;
	struct fatal_symbols *fatal; /* shared with the workers, so never trusted */
};

static void limit(int resource, rlim_t value)
{
	if (setrlimit(resource, &(struct rlimit){ value, value }))
		_exit(1);
}

static bool run_job(enum job job, const struct lookup *lookup)
{
	if (job == JOB_FUNCTIONS)
		lookup_functions(lookup);
	else if (job == JOB_UNLISTED_FUNCTIONS)
		lookup_unlisted_functions(lookup);
	else if (job >= JOB_RUNTIME)
		runtime_table[job - JOB_RUNTIME]->look_up(lookup);
	else
		return job == JOB_LINES ? lookup_lines(lookup) : lookup_callees(lookup);
	return true;
}

_Noreturn static void work(const struct request *request, struct fatal_symbols *fatal)
{
	FILE *input = fdopen(request->fds[FD_CHANNEL], "r");
	FILE *output = fdopen(request->fds[FD_CHANNEL], "w");

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(REQUESTS_FD);
	alarm(WORKER_SECONDS);
	limit(RLIMIT_CORE, 0);
	limit(RLIMIT_NPROC, 0);
	limit(RLIMIT_STACK, WORKER_STACK_BYTES);
	limit(RLIMIT_DATA, request->memory_limit - WORKER_STACK_BYTES);
	demangle_allow_long_symbols(fatal);

	size_t word_count = request->address_count * (1 + request->has_keys);
	uint64_t *words = NEW_ARRAY(uint64_t, word_count);
	struct lookup lookup = {
		.module_fd = request->fds[FD_MODULE],
		.debug_fd = request->fds[FD_DEBUG],
		.shared_fd = request->fds[FD_SHARED],
		.addresses = words,
		.callee_keys = request->has_keys ? words + request->address_count : NULL,
		.count = request->address_count,
		.answer = answers_write,
		.context = output,
		.open_split = answers_request_split,
		.lack_split = answers_write_lack_of_split,
	};

	if (fread(words, sizeof(*words), word_count, input) != word_count)
		_exit(1);
	if (run_job(request->job, &lookup))
		answers_write_end(output);
	_exit(fflush(output));
}

/* In a user namespace there may be no such user; the capabilities still go. */
static void drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };
	bool is_nobody = !setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY);

	if ((!is_nobody && syscall(SYS_capset, &header, none)) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		_exit(1);
}

_Noreturn static void serve(int requests, struct fatal_symbols *fatal)
{
	struct request request;

	dup2(requests, REQUESTS_FD);
	close_range(REQUESTS_FD + 1, ~0U, 0);

	int nowhere = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < REQUESTS_FD; fd++)
		dup2(nowhere, fd);
	setsid(); /* out of reach of the terminal, and it of us */
	drop_privileges();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "allocbpf-names");
	signal(SIGPIPE, SIG_DFL);
	while (receive_with_fds(REQUESTS_FD, &request, sizeof(request), request.fds, FD_COUNT)) {
		pid_t worker = fork();

		if (!worker)
			work(&request, fatal);
		for (size_t i = 0; i < FD_COUNT; i++)
			close_scoped(&request.fds[i]);
		waitpid(worker, NULL, 0);
	}
	_exit(0);
}

struct error *helper_start(struct helper **helper)
{
	int ends[2];
	struct fatal_symbols *fatal = mmap(NULL, sizeof(*fatal), PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool is_ready =
		fatal != MAP_FAILED && !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	pid_t pid = is_ready ? fork() : -1;

	if (pid < 0)
		return error_from_errno(
			"Raise the limits on processes and open files (ulimit -u, -n).",
			"cannot start the symbol helper");
	if (!pid)
		serve(ends[1], fatal);
	close(ends[1]);
	*helper = NEW(struct helper);
	**helper = (struct helper){ pid, ends[0], fatal };
	return NULL;
}

void helper_stop(struct helper *helper)
{
	if (!helper)
		return;
	close(helper->requests);
	waitpid(helper->pid, NULL, 0);
	munmap(helper->fatal, sizeof(*helper->fatal));
	free(helper);
}

static bool run_worker(struct helper *helper, enum job job, size_t memory_limit,
		       const struct lookup *lookup)
{
	ssize_t bytes = (ssize_t)(lookup->count * sizeof(*lookup->addresses));
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return false;

	SCOPED_FILE FILE *channel = fdopen(ends[0], "r");
	struct request request = {
		.job = job,
		.memory_limit = memory_limit,
		.address_count = lookup->count,
		.has_keys = lookup->callee_keys,
		.fds = { ends[1], lookup->module_fd, lookup->debug_fd, lookup->shared_fd },
	};
	bool sent =
		send_with_fds(helper->requests, &request, sizeof(request), request.fds, FD_COUNT);

	close(ends[1]);
	return sent && send(ends[0], lookup->addresses, bytes, MSG_NOSIGNAL) == bytes &&
	       (!lookup->callee_keys ||
		send(ends[0], lookup->callee_keys, bytes, MSG_NOSIGNAL) == bytes) &&
	       answers_read(channel, lookup);
}

bool helper_run(struct helper *helper, enum job job, size_t memory_limit,
		const struct lookup *lookup)
{
	uint64_t deadline = now() + WORKER_SECONDS * SECOND;
	struct fatal_symbols known = { 0 };

	for (;;) {
		*helper->fatal = known;
		if (run_worker(helper, job, memory_limit, lookup))
			return true;

		uint64_t symbol = helper->fatal->current;

		if (!symbol || known.count == MAX_FATAL_SYMBOLS || now() >= deadline)
			return false;
		known.hashes[known.count++] = symbol;
	}
}
