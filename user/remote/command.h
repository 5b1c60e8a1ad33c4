/* A command that allocbpf starts, and all the processes that descend from it.
 *
 * Probes follow neither fork nor exec. So one thread of allocbpf follows these processes with
 * ptrace, and holds each one at those moments, and while its libraries are loaded, until its
 * probes are in place. PTRACE_O_EXITKILL is not used: when that thread ends, or allocbpf is
 * killed, they all just go on. */
#pragma once

#include "user/base/error.h"

#include <signal.h>
#include <sys/types.h>

/* The exit statuses for failures, which are the same as those of env(1). */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Why a process is being held. */
enum hold {
	HOLD_STARTED, /* the command has replaced allocbpf's child */
	HOLD_FORKED,
	HOLD_NEW_CODE, /* it has called exec, or has mapped code while loading */
	/* One of its threads has hit a breakpoint. If the handler takes that out, the thread gets
	 * no signal. */
	HOLD_AT_BREAKPOINT,
	HOLD_AT_FAULT, /* one of its threads is about to get a SIGSEGV */
	HOLD_ENDING,   /* its memory can be read for the last time */
	HOLD_LOADED,   /* its libraries are loaded, and it is not held for later ones */
};

/* Returns whether to go on following the process and its children. At a fault, it returns
 * whether to deliver the signal. */
typedef bool hold_handler(void *context, pid_t pid, enum hold hold);

struct command;

/* Forks a child, which waits for command_start() and then runs the command line WORDS. USER is the
 * user to run it as, or NULL. MASK is the signal mask to give it. */
struct error *command_create(char **words, const char *user, const sigset_t *mask,
			     struct command **command);

/* Frees COMMAND. A child that was never started ends, and one that was started runs on. */
void command_destroy(struct command *command);

/* Lets the child run its program. Only the calling thread can follow it. */
struct error *command_start(struct command *command);

/* Deals with every process that has stopped, calling HELD where it needs attention. False once none
 * is left. To be called on SIGCHLD. */
bool command_follow(struct command *command, hold_handler *held, void *context);

/* Has the follower hold THREAD, as at a breakpoint, before the thread runs any more of its program.
 * This is for another process of allocbpf's to call, such as the guard. */
void command_ask_for_hold(pid_t pid, pid_t thread);

/* Why the program could not be run, once the child has ended; or NULL. */
struct error *command_failure(struct command *command);

/* Returns false once the command has been stopped by job control, has ended, or is not followed any
 * longer. */
bool command_is_active(const struct command *command);

void command_signal(const struct command *command, int signal);

/* Waits for the command to end. Returns its exit status, or 128 plus the signal that killed it; 0
 * if it is still running after the time-out. */
int command_status(struct command *command, unsigned timeout_milliseconds);
