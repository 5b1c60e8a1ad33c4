/* Replacing a file atomically. The new contents are written and synced beside it and then renamed
 * over it, so the file is whole at every moment, even if allocbpf is killed or the disk fills. */
#pragma once

#include "user/base/error.h"

#include <stdio.h>

/* The name of the temporary file, on file systems that have no unnamed files. It can be left behind
 * if allocbpf is killed. */
#define DRAFT_NAME(middle) ".allocbpf-" middle ".partial"

/* Replaces the file at PATH with what WRITE writes. WRITE need not check for errors, as the stream
 * is checked afterwards. The file has mode 0600, and under sudo belongs to the user who ran
 * sudo. */
struct error *file_replace(const char *path, void (*write)(FILE *stream, const void *context),
			   const void *context);

/* Checks in advance whether file_replace() can work for PATH, and leaves no file behind. */
struct error *file_check_replaceable(const char *path);
