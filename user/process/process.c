#include "user/process/process.h"

#include "bpf/arch/abi.h"
#include "user/base/files.h"
#include "user/binary/elf_file.h"
#include "user/process/proc_files.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define DESCRIPTORS_TO_OPEN 8	      /* at once */
#define EXITING_FLAG 0x00000004	      /* PF_EXITING */
#define KERNEL_THREAD_FLAG 0x00200000 /* PF_KTHREAD */

int thread_open_directory(pid_t id)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", id);
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool read_status(int directory, const char *name, struct process_status *status)
{
	SCOPED char *text = proc_read_status(proc_open(directory, name));

	*status = (struct process_status){
		.pid = (pid_t)status_number(text, "Tgid", 10),
		.own_pid = (pid_t)status_number(text, "NStgid", 10),
		.user = (uid_t)status_number(text, "Uid", 10),
		.size.virtual_bytes = status_number(text, "VmSize", 10) * KIB,
		.size.rss_bytes = status_number(text, "VmRSS", 10) * KIB,
		.size.anonymous_bytes = status_number(text, "RssAnon", 10) * KIB,
		.size.shared_bytes = status_number(text, "RssShmem", 10) * KIB,
		.size.swap_bytes = status_number(text, "VmSwap", 10) * KIB,
		.size.is_killed = status_number(text, "ShdPnd", 16) & SIGNAL_BIT(SIGKILL),
		.page_table_bytes = status_number(text, "VmPTE", 10) * KIB,
		.hugetlb_bytes = status_number(text, "HugetlbPages", 10) * KIB,
		.has_shadow_stack = status_has_shadow_stack(text),
		.has_memory = *status_value(text, "VmRSS"),
	};
	return status->pid;
}

static uint64_t read_flags(int directory, const char *name)
{
	return proc_stat_field(proc_open(directory, name), STAT_FLAGS, EXITING_FLAG);
}

/* Newer kernels announce a thread's exit while it still has the process's memory. */
static bool is_live(int directory, const char *stat_name)
{
	return !(read_flags(directory, stat_name) & (EXITING_FLAG | KERNEL_THREAD_FLAG));
}

static struct error *no_such_process(pid_t id)
{
	return error_new("Find its pid with `pgrep -a NAME`.", "there is no process %d", id);
}

static struct error *check_traceable(const struct process *process)
{
	SCOPED_FD int directory = process_open_directory(process);

	if (process->pid == getpid())
		return error_new("Name another process.", "pid %d is allocbpf itself",
				 process->pid);
	if (read_flags(process->directory, "stat") & KERNEL_THREAD_FLAG)
		return error_new(
			"Kernel memory is not traced; for that, use bcc's memleak without -p.",
			"pid %d is a kernel thread", process->pid);
	if (directory < 0)
		return error_new("Attach while it runs.", "process %d has already ended",
				 process->pid);

	SCOPED_FILE FILE *maps = proc_open(directory, "maps");

	if (!maps)
		return error_from_errno("Run allocbpf as root, with sudo.",
					"cannot read the mappings of process %d", process->pid);

	SCOPED_FD int program = open_regular(directory, "exe");
	SCOPED_ELF Elf *elf = elf_file_open(program);

	if (elf || program < 0)
		return NULL;
	return error_new("Only " MACHINE_NAME " programs can be traced.",
			 "process %d runs a program for another architecture", process->pid);
}

static struct process hold(pid_t pid)
{
	return (struct process){
		.pid = pid,
		.pidfd = (int)syscall(SYS_pidfd_open, pid, 0),
		.directory = thread_open_directory(pid),
	};
}

struct process process_self(void)
{
	return hold(getpid());
}

static struct error *open_traceable(struct process *process, pid_t id)
{
	SCOPED_FD int thread = thread_open_directory(id);
	struct process_status status;

	if (!read_status(thread, "status", &status))
		return no_such_process(id);
	*process = hold(status.pid);

	struct error *error = process->pidfd < 0 || process->directory < 0
				      ? no_such_process(id)
				      : check_traceable(process);

	if (error)
		process_close(process);
	return error;
}

/* Without descriptors, a process looks like one that has gone. */
static struct error *lack_of_descriptors(pid_t id)
{
	int spare[DESCRIPTORS_TO_OPEN], count = 0;

	while (count < DESCRIPTORS_TO_OPEN && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;

	struct error *error =
		count == DESCRIPTORS_TO_OPEN
			? NULL
			: error_from_errno(FILE_LIMIT_REMEDY, "cannot open process %d", id);

	while (count)
		close(spare[--count]);
	return error;
}

struct error *process_open(struct process *process, pid_t id)
{
	struct error *error = open_traceable(process, id);

	return error ? error_first(lack_of_descriptors(id), error) : NULL;
}

bool process_try_open(struct process *process, pid_t id)
{
	struct error *error = open_traceable(process, id);

	error_destroy(error);
	return !error;
}

void process_close(struct process *process)
{
	close_scoped(&process->directory);
	close_scoped(&process->pidfd);
	process->directory = process->pidfd = -1;
}

struct process process_duplicate(const struct process *process)
{
	return (struct process){
		.pid = process->pid,
		.directory = fcntl(process->directory, F_DUPFD_CLOEXEC, 0),
		.pidfd = fcntl(process->pidfd, F_DUPFD_CLOEXEC, 0),
	};
}

pid_t process_live_thread(const struct process *process)
{
	if (is_live(process->directory, "stat"))
		return process->pid;

	SCOPED_THREADS struct threads threads = threads_list(process->directory);

	for (size_t i = 0; i < threads.count; i++) {
		SCOPED char *name = xasprintf("task/%d/stat", threads.all[i]);

		if (is_live(process->directory, name))
			return threads.all[i];
	}
	return 0;
}

struct thread_status process_thread_status(const struct process *process)
{
	return thread_read_status(process_live_thread(process));
}

int process_open_directory(const struct process *process)
{
	pid_t thread = process_live_thread(process);

	if (thread == process->pid)
		return fcntl(process->directory, F_DUPFD_CLOEXEC, 0);
	/* Only this name of a thread has map_files. */
	return thread ? thread_open_directory(thread) : -1;
}

FILE *process_open_file(const struct process *process, const char *name)
{
	SCOPED_FD int directory = process_open_directory(process);

	return proc_open(directory, name);
}

bool process_read_status(const struct process *process, struct process_status *status)
{
	SCOPED_FD int directory = process_open_directory(process);
	bool read = read_status(directory, "status", status);

	proc_read_name(process->directory, "comm", status->name);
	return read && status->has_memory;
}

/* By statm, which is cheap to read but has neither swap nor shared memory. It has only zeros once
 * the main thread has exited. */
static bool has_same_size(const struct process *process, const struct process_size *size)
{
	SCOPED_FD int fd = openat(process->directory, "statm", O_RDONLY | O_CLOEXEC);
	char text[128] = "", *at = text;

	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && *text != '0' &&
	       strtoull(at, &at, 10) * page_bytes() == size->virtual_bytes &&
	       strtoull(at, &at, 10) * page_bytes() == size->rss_bytes &&
	       strtoull(at, &at, 10) * page_bytes() == size->rss_bytes - size->anonymous_bytes;
}

bool process_read_size(const struct process *process, bool swap_in_use, struct process_size *size)
{
	/* At the limit of its cgroup, a process can grow into swap while its RSS stands still. */
	uint64_t cpu_time = swap_in_use ? process_cpu_time(process) : 0;
	struct process_status status;

	if (cpu_time == size->cpu_time && has_same_size(process, size))
		return true;
	if (!process_read_status(process, &status))
		return false;
	*size = status.size;
	size->cpu_time = cpu_time;
	return true;
}

uint64_t process_age(const struct process *process)
{
	uint64_t ticks = proc_stat_field(proc_open(process->directory, "stat"), STAT_START_TIME, 0);
	uint64_t start = ticks * (SECOND / sysconf(_SC_CLK_TCK)), time = clock_read(CLOCK_BOOTTIME);

	return time - MIN(start, time);
}

bool process_has_ended(const struct process *process)
{
	return poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, 0) > 0;
}

uint64_t process_cpu_time(const struct process *process)
{
	clockid_t clock;

	return clock_getcpuclockid(process->pid, &clock) ? 0 : clock_read(clock);
}

int process_open_root(const struct process *process)
{
	SCOPED_FD int directory = process_open_directory(process);
	SCOPED_FD int root = openat(directory, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statx theirs, ours;

	if (root < 0 || statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) ||
	    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) ||
	    (theirs.stx_mnt_id == ours.stx_mnt_id && theirs.stx_ino == ours.stx_ino))
		return -1;
	return take_fd(&root);
}

uint64_t own_anonymous_bytes(void)
{
	struct process_status status;

	read_status(AT_FDCWD, "/proc/self/status", &status);
	return status.size.anonymous_bytes;
}
