#include "user/base/files.h"

#include "user/base/memory.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct fd_path path_of_fd(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

/* Without O_NONBLOCK, a lease on the file would hold the caller up. */
static int reopen_if_regular(int handle)
{
	struct stat status;

	if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode))
		return -1;
	return open(path_of_fd(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_regular(int directory, const char *path)
{
	SCOPED_FD int handle = openat(directory, path, O_PATH | O_CLOEXEC);

	return reopen_if_regular(handle);
}

int open_regular_under(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	SCOPED_FD int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	return reopen_if_regular(handle);
}
