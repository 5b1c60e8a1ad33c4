#pragma once

#include "user/base/memory.h"

#include <string.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
	if (!condition)
		abort();
}

/* With a zero after it. */
static inline char *as_text(const uint8_t *data, size_t size)
{
	return xmemdup(data, size, size + 1);
}

static inline int as_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(pwrite(fd, data, size, 0) == (ssize_t)size);
	return fd;
}
