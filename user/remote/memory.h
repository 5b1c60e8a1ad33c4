/* The memory of another process. All reading and writing of a target's memory goes through here.
 *
 * A struct memory belongs to one image of the process, the one that ran when it was opened. Once
 * that image has exited or called exec, every access fails, so a late write cannot land in another
 * program. The process is neither stopped nor told, and may change what is being read.
 *
 * Memory is read-only unless it was opened for writing. Its users see only addresses and bytes, not
 * where those come from, so the same code can read a live process or a file.
 *
 * A function that opens memory returns NULL, with errno, if it cannot. NULL may be passed to every
 * function here, and behaves as memory in which nothing is mapped.
 *
 * An image is one program in a process, from one exec to the next. */
#pragma once

#include "user/process/process.h"

struct memory;

struct memory *memory_open(const struct process *process);

/* Writes reach even pages that the process itself cannot write to, such as its code. */
struct memory *memory_open_writable(const struct process *process);

/* For a THREAD whose id cannot be reused meanwhile: one that the caller has under ptrace, or one of
 * its own. Our own memory is opened where a direct access could raise SIGBUS. */
struct memory *memory_open_thread(pid_t thread, bool writable);

/* Treats a file as memory in which an address is an offset. Takes over FD, which may be -1. */
struct memory *memory_of_file(int fd);

void memory_close(struct memory *memory);

#define SCOPED_MEMORY __attribute__((cleanup(memory_close_scoped)))

static inline void memory_close_scoped(struct memory **memory)
{
	memory_close(*memory);
}

/* Reads up to SIZE bytes, as far as the first page that cannot be read. Returns how many. */
size_t memory_read_some(struct memory *memory, uint64_t address, void *bytes, size_t size);

/* These two return false unless all SIZE bytes were transferred. */
bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size);
bool memory_write(struct memory *memory, uint64_t address, const void *bytes, size_t size);

/* Returns 0 if the word cannot be read. */
uint64_t memory_read_word(struct memory *memory, uint64_t address);
bool memory_write_word(struct memory *memory, uint64_t address, uint64_t word);

/* Whether the image has exited or called exec. */
bool memory_is_gone(struct memory *memory);
