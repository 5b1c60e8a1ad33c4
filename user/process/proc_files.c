#include "user/process/proc_files.h"

#include "user/base/memory.h"

#include <fcntl.h>

FILE *proc_open(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

bool proc_read_name(int directory, const char *path, char name[THREAD_NAME_SIZE])
{
	SCOPED_FD int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, name, THREAD_NAME_SIZE);

	name[MAX(length - 1, 0)] = '\0'; /* in the place of the newline */
	return length > 0;
}
