/* Where the daemon says what it decides. Any thread may speak, and none waits for the reader. */
#pragma once

#include "user/base/messages.h"

/* What a target named cannot forge a line. */
PRINTF_LIKE(1) void log_line(const char *format, ...);

/* "pid 4121 shopd (shop.service)". SERVICE may be empty. To be freed. */
char *log_subject(int pid, const char *name, const char *service);
