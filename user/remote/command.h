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

/* As env has them. */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

enum hold {
	HOLD_STARTED, /* the command has replaced allocbpf's child */
	HOLD_FORKED,
	HOLD_NEW_CODE,
	HOLD_AT_BREAKPOINT, /* of any thread: if the breakpoint is taken out, it gets no signal */
	HOLD_AT_FAULT,	    /* of any thread, before it gets a SIGSEGV */
	HOLD_ENDING,	    /* its memory can be read for the last time */
	HOLD_LOADED,	    /* its libraries are in, and it will not be held for the next */
};

/* Returns whether to go on following the process and its children. At a fault, it returns
 * whether to deliver the signal. */
typedef bool hold_handler(void *context, pid_t pid, enum hold hold);

struct command;

/* Forks a child, which waits. USER may be NULL. MASK is the signal mask to give it. */
struct error *command_create(char **words, const char *user, const sigset_t *mask,
			     struct command **command);

/* A child that was never started ends; one that was goes on. */
void command_destroy(struct command *command);

/* Lets the child run its program. Only the calling thread can follow it. */
struct error *command_start(struct command *command);

/* Deals with every process that has stopped, calling HELD where it needs attention. False once none
 * is left. To be called on SIGCHLD. */
bool command_follow(struct command *command, hold_handler *held, void *context);

/* For another process of allocbpf's: has a thread that is being followed held, as at a breakpoint,
 * before it runs any more of its program. */
void command_ask_for_hold(pid_t pid, pid_t thread);

/* Why the program could not be run, once the child has ended; or NULL. */
struct error *command_failure(struct command *command);

/* False once job control has stopped it, or it has ended or is no longer followed. */
bool command_is_active(const struct command *command);

void command_signal(const struct command *command, int signal);

/* Its exit status, or 128 and its signal. 0 if it is still running after that time. */
int command_status(struct command *command, unsigned timeout_milliseconds);
