/* Replacing a file atomically. The new contents are written and synced beside it and then renamed
 * over it, so the file is whole at every moment, even if allocbpf is killed or the disk fills. */
#pragma once

#include "user/base/error.h"

#include <stdio.h>

/* What a kill can leave beside it, where the file system has no unnamed files. */
#define DRAFT_NAME(middle) ".allocbpf-" middle ".partial"

/* WRITE leaves its errors in the stream. The file has mode 0600, and under sudo belongs to the user
 * who ran that. */
struct error *file_replace(const char *path, void (*write)(FILE *stream, const void *context),
			   const void *context);

/* Tells in advance whether that can work, and leaves nothing behind. */
struct error *file_check_replaceable(const char *path);
