#include "user/process/threads.h"

#include "user/base/text.h"
#include "user/process/proc_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

FILE *thread_open_file(pid_t thread, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", thread, thread, name);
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
	SCOPED_FILE FILE *file = thread_open_file(thread, "status");
	struct thread_status status = { .is_gone = true };
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		const char *value = strchrnul(line, '\t');

		if (starts_with(line, "VmRSS:"))
			status.is_gone = false;
		else if (starts_with(line, "State:"))
			status.state = value[!!*value];
		else if (starts_with(line, "SigPnd:"))
			status.pending_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "SigBlk:"))
			status.blocked_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "SigIgn:"))
			status.ignored_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "SigCgt:"))
			status.caught_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "TracerPid:"))
			status.tracer = (pid_t)strtol(value, NULL, 10);
		else if (starts_with(line, "Seccomp:"))
			status.has_seccomp = strtol(value, NULL, 10);
		else if (starts_with(line, "x86_Thread_features:"))
			status.has_shadow_stack = strstr(value, "shstk");
	}
	return status;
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
