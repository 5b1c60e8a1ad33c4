#include "user/capture/kernel.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define SYSCALL_URETPROBE 335
#define INITIAL_PID_NAMESPACE 0xeffffffcU

struct error *kernel_check_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };

	syscall(SYS_capget, &header, sets);
	if (sets[0].effective & 1U << CAP_SYS_ADMIN)
		return NULL;
	return error_new("Run it with sudo; in a container, with --privileged.",
			 "tracing needs root (CAP_SYS_ADMIN)");
}

struct error *kernel_check_btf(void)
{
	if (!access(KERNEL_BTF, R_OK))
		return NULL;
	return error_new(
		"Boot Linux 6.1 or later built with CONFIG_DEBUG_INFO_BTF; in a container, "
		"mount /sys.",
		"the kernel offers no BTF at " KERNEL_BTF);
}

static void leave_quietly(int number)
{
	_exit(0);
}

/* Called from anywhere but the trampoline, the system call gives SIGILL. */
static bool uretprobe_call_passes_filters(void)
{
	struct sock_filter refuse_it[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(refuse_it), refuse_it };
	pid_t child = fork();
	int status;

	if (!child) {
		signal(SIGILL, leave_quietly);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		if (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
			syscall(SYSCALL_URETPROBE);
		_exit(1);
	}
	return child > 0 && waitpid(child, &status, 0) > 0 && !status;
}

struct return_probe_hazards kernel_return_probe_hazards(void)
{
	if (uretprobe_call_passes_filters())
		return (struct return_probe_hazards){ 0 };

	/* Linux 6.11 brought the system call, and mended shadow stacks. Making the call would not
	 * tell whether it exists: a filter on allocbpf itself may answer with any error. */
	struct btf *types = btf__load_vmlinux_btf();

	if (!types)
		return (struct return_probe_hazards){ .seccomp = true, .shadow_stack = true };

	bool has_call = btf__find_by_name_kind(types, "__do_sys_uretprobe", BTF_KIND_FUNC) > 0 ||
			btf__find_by_name_kind(types, "__x64_sys_uretprobe", BTF_KIND_FUNC) > 0;

	btf__free(types);
	return (struct return_probe_hazards){ .seccomp = has_call, .shadow_stack = !has_call };
}

struct error *return_probes_check(struct return_probe_hazards hazards, pid_t pid,
				  const struct process_status *status)
{
	if (hazards.seccomp && status->has_seccomp)
		return error_new("Use --view pages, or a kernel from 6.12.14, 6.13.3 or 6.14 on.",
				 "this kernel's return probes make a system call that the seccomp "
				 "filter of process %d may kill it for",
				 pid);
	if (hazards.shadow_stack && status->has_shadow_stack)
		return error_new("Use --view pages, or Linux 6.11 or later.",
				 "this kernel's return probes would crash process %d, which has a "
				 "shadow stack",
				 pid);
	return NULL;
}

uint32_t kernel_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

bool kernel_has_shadow_stacks(void)
{
	SCOPED_FILE FILE *cpus = fopen("/proc/cpuinfo", "re");
	SCOPED char *line = NULL;
	size_t room = 0;

	while (cpus && getline(&line, &room, cpus) > 0)
		if (!strncmp(line, "flags", strlen("flags")))
			return strstr(line, " user_shstk");
	return false;
}
