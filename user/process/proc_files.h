/* Reading the small files of /proc. PATH is as for openat(). */
#pragma once

#include "bpf/abi/stacks.h"

#include <stdbool.h>
#include <stdio.h>

/* NULL if it cannot be opened. */
FILE *proc_open(int directory, const char *path);

/* From a comm file. False, and the name is empty, if it cannot be read. */
bool proc_read_name(int directory, const char *path, char name[THREAD_NAME_SIZE]);
