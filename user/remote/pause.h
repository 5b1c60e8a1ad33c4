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

/* Why a thread could not do what it is to be borrowed for; or NULL. */
typedef struct error *thread_obstacle(pid_t thread);

/* Borrows the thread whose stop does the least harm, and brings it to a plain stop. OBSTACLE is
 * asked before the stop as well as after it, since a wait that has been interrupted cannot be
 * finished on time unless the work succeeds. */
struct error *pause_one(struct pause *pause, thread_obstacle *obstacle, pid_t *thread);

/* The wait that pause_one() has interrupted, also if it then failed. Its timer is zeros if there is
 * none, or if it has no time-out to keep. */
const struct wait *pause_interrupted_wait(const struct pause *pause);

/* Why pause_one() would fail; or NULL. Looks for as long as that, and touches nothing. */
struct error *pause_one_obstacle(const struct process *process, thread_obstacle *obstacle);

/* Afterwards, no thread runs the target's code. Those that sleep in a system call which a stop
 * would disturb are not stopped, but have just been seen to be asleep. */
struct error *pause_all(struct pause *pause);

/* Why the process could not be paused now; or NULL. Does not touch it. */
struct error *pause_obstacle(const struct process *process);
