#include "user/process/threads.h"

#include "user/process/proc_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>

FILE *thread_open_file(pid_t thread, const char *name)
{
	SCOPED char *path = xasprintf("/proc/%d/task/%d/%s", thread, thread, name);

	return fopen(path, "re");
}

struct threads threads_list(int process_directory)
{
	int fd = openat(process_directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	struct threads threads = { 0 };

	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (*entry->d_name != '.')
			*APPEND(threads.all, threads.count) =
				(pid_t)strtol(entry->d_name, NULL, 10);
	if (directory)
		closedir(directory);
	return threads;
}

struct thread_status thread_read_status(pid_t thread)
{
	SCOPED char *text = proc_read_status(thread_open_file(thread, "status"));

	return (struct thread_status){
		.is_gone = !*status_value(text, "VmRSS"),
		.state = *status_value(text, "State"),
		.has_seccomp = status_number(text, "Seccomp", 10),
		.has_shadow_stack = status_has_shadow_stack(text),
		.tracer = (pid_t)status_number(text, "TracerPid", 10),
		.pending_signals = status_number(text, "SigPnd", 16),
		.blocked_signals = status_number(text, "SigBlk", 16),
		.ignored_signals = status_number(text, "SigIgn", 16),
		.caught_signals = status_number(text, "SigCgt", 16),
	};
}

bool thread_is_io_worker(pid_t thread)
{
	const uint64_t io_worker_flag = 0x10; /* PF_IO_WORKER */

	return proc_stat_field(thread_open_file(thread, "stat"), STAT_FLAGS, 0) & io_worker_flag;
}

bool thread_has_children(pid_t thread)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "children");

	return file && getc(file) != EOF;
}

bool thread_ignores_signal(pid_t thread, int signal)
{
	bool by_default =
		signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
	struct thread_status status = thread_read_status(thread);

	return status.ignored_signals & SIGNAL_BIT(signal) ||
	       (by_default && !(status.caught_signals & SIGNAL_BIT(signal)));
}
