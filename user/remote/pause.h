/* Holding threads of a target still for a moment.
 *
 * They are held by a supervisor, which finishes the pause whatever becomes of allocbpf. If it is
 * killed too, the kernel lets them all go on. A command that we follow is held by its follower. */
#pragma once

#include "user/remote/timeouts.h"

struct pause;

typedef struct error *pause_work(struct pause *pause, void *context);

/* No thread is stopped until WORK asks. What WORK changes in our own memory may be lost. */
struct error *pause_run(const struct process *process, pause_work *work, void *context);

/* Why a thread could not do what it is to be borrowed for; or NULL. */
typedef struct error *thread_obstacle(pid_t thread);

/* Brings the thread that is easiest to spare to a plain stop. If that breaks off a wait, the thread
 * needs a gate to finish it in. So OBSTACLE is asked before the stop, as well as after it. */
struct error *pause_one(struct pause *pause, thread_obstacle *obstacle, pid_t *thread);

/* The wait that pause_one() has interrupted, also if it then failed. Its timer is zeros if there is
 * none, or if it has no time-out to keep. */
const struct wait *pause_interrupted_wait(const struct pause *pause);

/* Why pause_one() would fail; or NULL. Looks for as long as that, and touches nothing. */
struct error *pause_one_obstacle(const struct process *process, thread_obstacle *obstacle);

/* Afterwards, no thread runs. Those asleep in a system call that a stop would disturb are left to
 * sleep, and have just been seen to. */
struct error *pause_all(struct pause *pause);

/* Why the process could not be paused now; or NULL. Does not touch it. */
struct error *pause_obstacle(const struct process *process);
