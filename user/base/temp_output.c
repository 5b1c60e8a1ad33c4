#include "user/base/temp_output.h"

#include "user/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>

/* O_NONBLOCK would reach every process that shares the stream. But a pipe that polls as writable
 * takes PIPE_BUF bytes without blocking. */
size_t write_until_stalled(int fd, const char *bytes, size_t size, int timeout)
{
	size_t sent = 0;

	while (sent < size) {
		if (!poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, timeout)) {
			errno = EAGAIN;
			break;
		}

		ssize_t taken = write(fd, bytes + sent, MIN(size - sent, PIPE_BUF));

		if (taken < 0 && (errno != EAGAIN || timeout != FOR_EVER))
			break;
		sent += MAX(taken, 0);
	}
	return sent;
}

FILE *temp_output_open(int directory)
{
	int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? tmpfile() : fdopen(fd, "w+");
}

FILE *temp_output_open_small(void)
{
	int fd = memfd_create("allocbpf-output", MFD_CLOEXEC);

	return fd < 0 ? NULL : fdopen(fd, "w+");
}

long temp_output_finish(FILE *temp)
{
	long size = !temp || fflush(temp) || ferror(temp) ? -1 : ftell(temp);

	return size < 0 || fseek(temp, 0, SEEK_SET) ? -1 : size;
}

bool temp_output_send(FILE *temp, int fd, int timeout)
{
	char bytes[PIPE_BUF];

	for (size_t count; (count = fread(bytes, 1, sizeof(bytes), temp));) {
		size_t left = count - write_until_stalled(fd, bytes, count, timeout);
		int why = errno;

		if (left) {
			errno = fseek(temp, -(long)left, SEEK_CUR) ? EIO : why;
			return false;
		}
	}
	return !ferror(temp);
}
