#include "user/remote/command.h"

#include "user/process/process.h"
#include "user/remote/ptrace.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define MAX_LOADING_STOPS 20000
#define STOPS_PER_TURN 256 /* so that a storm of them does not keep signals waiting */

/* A request for a hold is a signal with this value, which the thread never gets. Should allocbpf
 * die first, SIGURG is ignored by default, and programs that handle it expect stray ones. */
#define HOLD_SIGNAL SIGURG
#define HOLD_VALUE 0x616c6c6f

/* A process whose system calls are watched until its libraries are in. */
struct loading {
	pid_t pid;
	unsigned stops;
};

struct command {
	pid_t pid;
	int pidfd;
	int channel; /* the word to go one way, and the errno of exec the other */
	char *program;
	bool started, ended, stopped, let_go;
	int status;
	struct loading *loading;
	size_t loading_count;
	hold_handler *held; /* these two are what command_follow() was given */
	void *context;
};

/* Under sudo, the command is not root's unless that is asked for. NULL keeps our own user. */
static struct error *find_user(const char *name, const struct passwd **user)
{
	const char *number = name ?: getenv("SUDO_UID");
	char *end;

	*user = name ? getpwnam(name) : NULL;
	if (*user || !number)
		return NULL;

	uid_t id = strtoul(number, &end, 10);

	*user = *number && !*end ? getpwuid(id) : NULL;
	if (*user)
		return NULL;
	return error_usage("Give --user a name from `getent passwd`.", "there is no user %s",
			   number);
}

static bool become(const struct passwd *user)
{
	return !initgroups(user->pw_name, user->pw_gid) && !setgid(user->pw_gid) &&
	       !setuid(user->pw_uid) && !setenv("HOME", user->pw_dir, 1) &&
	       !setenv("USER", user->pw_name, 1) && !setenv("LOGNAME", user->pw_name, 1);
}

_Noreturn static void run_child(char **words, const struct passwd *user, const sigset_t *mask,
				int channel)
{
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(EXIT_OWN_FAILURE);
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (!user || become(user))
		execvp(*words, words);

	int number = errno;

	send(channel, &number, sizeof(number), MSG_NOSIGNAL);
	_exit(number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct error *command_create(char **words, const char *user_name, const sigset_t *mask,
			     struct command **out)
{
	const struct passwd *user;
	struct error *error = find_user(user_name, &user);
	int ends[2];

	if (error)
		return error;

	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0)
		return error_from_errno(
			"Raise the limits on processes and open files (ulimit -u, -n).",
			"cannot start %s", *words);
	close(ends[pid ? 1 : 0]);
	if (!pid)
		run_child(words, user, mask, ends[1]);
	*out = NEW(struct command);
	**out = (struct command){
		.pid = pid,
		.pidfd = (int)syscall(SYS_pidfd_open, pid, 0),
		.channel = ends[0],
		.program = xstrdup(*words),
	};
	return NULL;
}

void command_destroy(struct command *command)
{
	if (!command)
		return;
	close(command->channel);
	close_scoped(&command->pidfd);
	free(command->program);
	free(command->loading);
	free(command);
}

struct error *command_start(struct command *command)
{
	/* Threads too, since any of them may fork. */
	long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
		       PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;

	if (thread_seize(command->pid, options) && send(command->channel, "", 1, MSG_NOSIGNAL) == 1)
		return NULL;
	return error_from_errno("Start it yourself, and attach with -p.",
				"cannot follow %s with ptrace", command->program);
}

static struct loading *find_loading(const struct command *command, pid_t pid)
{
	for (size_t i = 0; i < command->loading_count; i++)
		if (command->loading[i].pid == pid)
			return &command->loading[i];
	return NULL;
}

/* Its place is kept for the next. */
static void end_loading(struct command *command, pid_t pid)
{
	struct loading *loading = find_loading(command, pid);

	if (loading)
		loading->pid = 0;
}

static void begin_loading(struct command *command, pid_t pid)
{
	struct loading *loading = find_loading(command, pid) ?: find_loading(command, 0);

	*(loading ?: APPEND(command->loading, command->loading_count)) = (struct loading){ pid, 0 };
}

/* The first system call that is none of these comes after the libraries are mapped. The last three
 * are glibc's, for its messages and to name its memory. */
static bool is_loaders_call(long number)
{
	static const unsigned short calls[] = {
		SYS_execve, SYS_execveat, SYS_brk,	 SYS_mmap,	 SYS_mprotect,
		SYS_munmap, SYS_access,	  SYS_open,	 SYS_openat,	 SYS_close,
		SYS_read,   SYS_pread64,  SYS_stat,	 SYS_fstat,	 SYS_newfstatat,
		SYS_statx,  SYS_lseek,	  SYS_fcntl,	 SYS_readlink,	 SYS_readlinkat,
		SYS_getcwd, SYS_uname,	  SYS_faccessat, SYS_arch_prctl, SYS_set_tid_address,
		SYS_writev, SYS_getpid,	  SYS_prctl,
	};

	return CONTAINS(calls, ARRAY_SIZE(calls), number);
}

/* Returns whether to go on following. */
static bool at_system_call(struct command *command, pid_t pid)
{
	struct loading *loading = find_loading(command, pid);
	struct thread_state state;

	if (!loading || !thread_state_read(pid, &state))
		return true;
	/* Until the call is made, its result reads as ENOSYS. */
	if (state.call == SYS_mmap && state.arguments[2] & PROT_EXEC && state.result >= 0)
		command->held(command->context, pid, HOLD_NEW_CODE);
	if (is_loaders_call(state.call) && ++loading->stops < MAX_LOADING_STOPS)
		return true;
	end_loading(command, pid);
	return command->held(command->context, pid, HOLD_LOADED);
}

static void at_exec(struct command *command, pid_t pid)
{
	command->held(command->context, pid, command->started ? HOLD_NEW_CODE : HOLD_STARTED);
	command->started = true;
	begin_loading(command, pid);
}

static bool is_process(pid_t id)
{
	return !tgkill(id, id, 0);
}

/* An ignored signal still wakes a thread that is ptraced, and makes calls such as epoll_wait fail.
 * This has the kernel start the call again, unless a handler runs first. */
static void hide_interruption(pid_t thread, int signal)
{
	struct thread_state state;

	if (thread_state_read(thread, &state) && state.call >= 0 && state.result == -EINTR &&
	    thread_ignores_signal(thread, signal))
		thread_set_call_result(thread, RESTART_UNLESS_HANDLED);
}

void command_ask_for_hold(pid_t pid, pid_t thread)
{
	siginfo_t info = { .si_signo = HOLD_SIGNAL, .si_code = SI_QUEUE };

	info.si_value.sival_int = HOLD_VALUE;
	syscall(SYS_rt_tgsigqueueinfo, pid, thread, HOLD_SIGNAL, &info);
}

static bool is_request_for_hold(pid_t thread)
{
	siginfo_t info;

	return !ptrace(PTRACE_GETSIGINFO, thread, 0, &info) && info.si_code == SI_QUEUE &&
	       info.si_value.sival_int == HOLD_VALUE;
}

/* Deals with a signal that is allocbpf's own doing, and returns whether this is one. */
static bool intercept(struct command *command, pid_t thread, int signal)
{
	if (signal == SIGSEGV)
		return !command->held(command->context, thread, HOLD_AT_FAULT);
	if (signal != SIGTRAP && (signal != HOLD_SIGNAL || !is_request_for_hold(thread)))
		return false;
	command->held(command->context, thread, HOLD_AT_BREAKPOINT);
	return signal == HOLD_SIGNAL || thread_retry_breakpoint(thread);
}

static void at_stop(struct command *command, pid_t pid, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	bool by_job_control = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
	bool is_delivery = !event && signal != SYSTEM_CALL_STOP && !intercept(command, pid, signal);

	if (pid == command->pid)
		command->stopped = by_job_control;
	/* A child of a stopped process starts with that signal, not with SIGTRAP. */
	if (event == PTRACE_EVENT_STOP && command->started && is_process(pid))
		command->held(command->context, pid, HOLD_FORKED);
	if (event == PTRACE_EVENT_EXEC)
		at_exec(command, pid);
	if (event == PTRACE_EVENT_EXIT && is_process(pid))
		command->held(command->context, pid, HOLD_ENDING);
	if (is_delivery)
		hide_interruption(pid, signal);
	if (by_job_control) {
		ptrace(PTRACE_LISTEN, pid, 0, 0);
	} else if (signal == SYSTEM_CALL_STOP && !at_system_call(command, pid)) {
		command->let_go |= pid == command->pid;
		thread_detach_with(pid, 0);
	} else {
		ptrace(find_loading(command, pid) ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0,
		       (long)(is_delivery ? signal : 0));
	}
}

static void at_end(struct command *command, pid_t pid, int status)
{
	end_loading(command, pid);
	if (pid != command->pid || command->ended)
		return;
	command->ended = true;
	command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool command_follow(struct command *command, hold_handler *held, void *context)
{
	command->held = held;
	command->context = context;
	for (int turn = 0; turn < STOPS_PER_TURN; turn++) {
		int status;
		pid_t pid = waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD);

		if (pid <= 0)
			return !pid;
		if (WIFSTOPPED(status))
			at_stop(command, pid, status);
		else
			at_end(command, pid, status);
	}
	kill(getpid(), SIGCHLD); /* there may be more */
	return true;
}

struct error *command_failure(struct command *command)
{
	int number;

	if (recv(command->channel, &number, sizeof(number), MSG_DONTWAIT) != sizeof(number))
		return NULL;
	errno = number;
	return error_from_errno(
		number == ENOENT ? "Give its path: sudo has a PATH of its own."
				 : "Check that it is a program, and that its user may run it.",
		"cannot run %s", command->program);
}

bool command_is_active(const struct command *command)
{
	return !command->ended && !command->stopped && !command->let_go;
}

void command_signal(const struct command *command, int signal)
{
	syscall(SYS_pidfd_send_signal, command->pidfd, signal, NULL, 0);
}

int command_status(struct command *command, unsigned timeout_milliseconds)
{
	struct pollfd ended = { .fd = command->pidfd, .events = POLLIN };
	int status;

	if (!command->ended && poll(&ended, 1, (int)timeout_milliseconds) > 0 &&
	    waitpid(command->pid, &status, 0) > 0)
		at_end(command, command->pid, status);
	return command->status;
}
