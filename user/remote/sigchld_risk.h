/* Avoiding the threads whose children could disturb other threads during a pause.
 *
 * The kernel normally drops a SIGCHLD that the process ignores, but not if it is for a thread
 * under ptrace. It then wakes some other thread for the signal, which may make that one's system
 * call fail with EINTR. So in a process that has such sleeping threads, one with children is
 * stopped only if there is no other way. */
#pragma once

#include "user/process/process.h"
#include "user/remote/activity.h"

/* Whether the process has several threads, of which a signal would disturb some. */
bool sigchld_is_a_risk(const struct process *process);

/* Returns the thread's activity, adjusted for choosing a thread to stop. IS_A_RISK is the result of
 * sigchld_is_a_risk(). If it is true, a running thread that has children is given a while to fall
 * asleep, but not past DEADLINE, in monotonic nanoseconds. A thread with children that is in a
 * restartable call then counts as ACTIVITY_REPEATABLE, so that it is stopped only if there is no
 * other. So does any thread whose sleep a stop could make begin anew. */
enum activity sigchld_risk_activity(bool is_a_risk, pid_t thread, uint64_t deadline);
