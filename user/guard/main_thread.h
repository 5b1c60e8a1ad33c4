/* The main thread of the guard's process. It takes allocbpf's orders, and runs the cleanup passes.
 *
 * It outlives allocbpf: when the socket for orders closes, it runs the last passes, and then waits
 * for any debugger that may still write one of our breakpoints back. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For a process that has just been forked from OWNER. ORDERS and NOTICES are its two sockets. */
_Noreturn void guard_serve(pid_t owner, int orders, int notices, bool verbose);
