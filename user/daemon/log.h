/* Where the daemon says what it decides. Any thread may speak, and none waits for the reader. */
#pragma once

#include "user/base/error.h"

struct log {
	void (*say)(const char *text);
	void (*warn)(struct error *warning); /* takes it over */
	void (*catch_up)(void);		     /* writes what the reader had no room for */
};

/* What a target named cannot forge a line. */
PRINTF_LIKE(2) void log_line(const struct log *log, const char *format, ...);

/* "pid 4121 shopd (shop.service)". SERVICE may be empty. To be freed. */
char *log_subject(int pid, const char *name, const char *service);
