#include "user/capture/kernel.h"

#include "user/base/memory.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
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
