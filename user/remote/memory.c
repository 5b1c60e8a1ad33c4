#include "user/remote/memory.h"

#include <fcntl.h>

struct memory {
	int fd;
};

struct memory *memory_of_file(int fd)
{
	return fd < 0 ? NULL
		      : xmemdup(&(struct memory){ fd }, sizeof(struct memory),
				sizeof(struct memory));
}

static struct memory *open_in(int directory, bool writable)
{
	SCOPED_FD int taken = directory;

	return memory_of_file(openat(taken, "mem", (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC));
}

struct memory *memory_open(const struct process *process)
{
	return open_in(process_open_directory(process), false);
}

struct memory *memory_open_writable(const struct process *process)
{
	return open_in(process_open_directory(process), true);
}

struct memory *memory_open_thread(pid_t thread, bool writable)
{
	return open_in(thread_open_directory(thread), writable);
}

void memory_close(struct memory *memory)
{
	if (memory)
		close(memory->fd);
	free(memory);
}

size_t memory_read_some(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	return memory ? MAX(pread(memory->fd, bytes, size, (off_t)address), 0) : 0;
}

bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	return memory_read_some(memory, address, bytes, size) == size;
}

bool memory_write(struct memory *memory, uint64_t address, const void *bytes, size_t size)
{
	return memory && pwrite(memory->fd, bytes, size, (off_t)address) == (ssize_t)size;
}

uint64_t memory_read_word(struct memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

bool memory_write_word(struct memory *memory, uint64_t address, uint64_t word)
{
	return memory_write(memory, address, &word, sizeof(word));
}

/* Reading an address that is not mapped fails, whereas an image that has gone reads as empty. */
bool memory_is_gone(struct memory *memory)
{
	char byte;

	return memory && !pread(memory->fd, &byte, 1, 0);
}
