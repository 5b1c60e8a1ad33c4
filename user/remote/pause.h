/* Stopping threads of a target for a moment, without the target being able to tell.
 *
 * A pause runs a function of the caller's, which may borrow one thread to make system calls, or
 * stop all threads to change code. A thread is stopped only where that cuts no system call
 * short. All threads go on when the function returns.
 *
 * The function runs in a supervisor process, which finishes the pause even if allocbpf is
 * killed. If the supervisor is killed too, the kernel lets the threads go. A command that we
 * have started is under our ptrace already, so there the function runs on the thread that
 * follows the command. */
#pragma once

#include "user/remote/timeouts.h"

struct pause;

typedef struct error *pause_work(struct pause *pause, void *context);

/* No thread is stopped until WORK asks. What WORK changes in our own memory may be lost. */
struct error *pause_run(const struct process *process, pause_work *work, void *context);

/* Returns an error that says why THREAD could not do the work that it would be borrowed for; NULL
 * if it could. */
typedef struct error *thread_obstacle(pid_t thread);

/* Borrows the thread whose stop does the least harm, and brings it to a STOP_PLAIN (see ptrace.h).
 * OBSTACLE is called before the stop as well as after it, since a wait that has been interrupted
 * cannot be finished on time unless the work succeeds. */
struct error *pause_one(struct pause *pause, thread_obstacle *obstacle, pid_t *thread);

/* Returns the wait that pause_one() has interrupted, even if pause_one() then failed. Its `timer`
 * is all zeros if no wait was interrupted, or if the wait has no time-out to keep. */
const struct wait *pause_interrupted_wait(const struct pause *pause);

/* Returns why pause_one() would fail; or NULL. It spends as long looking for a thread as
 * pause_one() does, but does not touch the process. */
struct error *pause_one_obstacle(const struct process *process, thread_obstacle *obstacle);

/* Stops the threads, so that none runs the target's code. A thread that sleeps in a system call
 * which a stop would disturb is not stopped, but has just been seen to be asleep. */
struct error *pause_all(struct pause *pause);

/* Why the process could not be paused now; or NULL. Does not touch it. */
struct error *pause_obstacle(const struct process *process);
