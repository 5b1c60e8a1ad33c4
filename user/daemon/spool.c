#include "user/daemon/spool.h"

#include <fcntl.h>
#include <sys/mman.h>

FILE *spool_open(const struct store *store)
{
	int fd = openat(store->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? tmpfile() : fdopen(fd, "w+");
}

FILE *spool_open_small(void)
{
	int fd = memfd_create("allocbpf-spool", MFD_CLOEXEC);

	return fd < 0 ? NULL : fdopen(fd, "w+");
}

long spool_size(FILE *spool)
{
	return !spool || fflush(spool) || ferror(spool) ? -1 : ftell(spool);
}
