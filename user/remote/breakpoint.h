/* A thread that has hit a breakpoint which has since been taken out. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* THREAD is under the caller's ptrace, and is about to get a SIGTRAP. If that came from a
 * breakpoint which is no longer there, this sets the thread back to run the instruction that is
 * there now, and returns true: the signal is then not to be delivered. The kernel does the same
 * when it finds a uprobe's breakpoint gone. */
bool breakpoint_retry(pid_t thread);
