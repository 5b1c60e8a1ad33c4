/* The memory of one image of a process. Once that has exited or exec'd, nothing more is read or
 * written, so a late write cannot land in another program. */
#pragma once

#include "user/process/process.h"

#include <fcntl.h>

/* A descriptor; or -1. It can write to code. */
static inline int memory_open(const struct process *process)
{
	SCOPED_FD int directory = process_open_directory(process);

	return openat(directory, "mem", O_RDWR | O_CLOEXEC);
}

static inline bool memory_read(int memory, uint64_t address, void *bytes, size_t size)
{
	return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static inline bool memory_write(int memory, uint64_t address, const void *bytes, size_t size)
{
	return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* 0 if it cannot be read. */
static inline uint64_t memory_read_word(int memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

static inline bool memory_write_word(int memory, uint64_t address, uint64_t word)
{
	return memory_write(memory, address, &word, sizeof(word));
}

/* An address that is not mapped fails, where an image that has gone is merely empty. */
static inline bool memory_is_gone(int memory)
{
	char byte;

	return !pread(memory, &byte, 1, 0);
}
