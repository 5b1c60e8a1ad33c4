#include "user/base/spool.h"

#include "user/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>

/* O_NONBLOCK would reach every process that shares the stream. But a pipe that polls as writable
 * takes PIPE_BUF bytes without blocking. */
size_t write_until_stalled(int fd, const char *bytes, size_t size, int patience)
{
	size_t sent = 0;

	while (sent < size) {
		if (!poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, patience)) {
			errno = EAGAIN;
			break;
		}

		ssize_t taken = write(fd, bytes + sent, MIN(size - sent, PIPE_BUF));

		if (taken < 0 && (errno != EAGAIN || patience != FOR_EVER))
			break;
		sent += MAX(taken, 0);
	}
	return sent;
}

FILE *spool_open(int directory)
{
	int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? tmpfile() : fdopen(fd, "w+");
}

FILE *spool_open_small(void)
{
	int fd = memfd_create("allocbpf-spool", MFD_CLOEXEC);

	return fd < 0 ? NULL : fdopen(fd, "w+");
}

long spool_finish(FILE *spool)
{
	long size = !spool || fflush(spool) || ferror(spool) ? -1 : ftell(spool);

	return size < 0 || fseek(spool, 0, SEEK_SET) ? -1 : size;
}

bool spool_send(FILE *spool, int fd, int patience)
{
	char bytes[PIPE_BUF];

	for (size_t count; (count = fread(bytes, 1, sizeof(bytes), spool));) {
		size_t left = count - write_until_stalled(fd, bytes, count, patience);
		int why = errno;

		if (left) {
			errno = fseek(spool, -(long)left, SEEK_CUR) ? EIO : why;
			return false;
		}
	}
	return !ferror(spool);
}
