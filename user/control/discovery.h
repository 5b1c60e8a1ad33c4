/* Finding the processes that match --comm, --cgroup or --all, and attaching to them.
 *
 * They are found by listing /proc, which costs nothing for most short-lived processes, and serves
 * alike for an exec, a new name and a move to a cgroup. For the daemon, BPF also announces the
 * processes that cannot wait for the next listing (ingest/announcements.h). */
#pragma once

#include "user/control/options.h"

/* TRACER's options must have a process match. If its capture can announce processes, this asks BPF
 * to announce those that match and take memory. */
struct discovery *discovery_create(struct tracer *tracer);
void discovery_destroy(struct discovery *discovery);

/* Attaches to the processes that have come to match. Unless THOROUGH, it looks only at new and
 * young processes, which costs next to nothing when there are none. */
void tracer_discover(struct tracer *tracer, bool thorough);

/* Lets a watcher (options.h) ask that a process called NAME become a target as soon as it starts,
 * and not only once it takes memory. IS_EXPECTED false withdraws the request. */
void tracer_expect(struct tracer *tracer, const char *name, bool is_expected);

/* Tells the watcher of the OOM killer's victims in ANNOUNCED, and attaches to the new processes in
 * it. Returns true if it has attached to any. */
bool discovery_take_announced(struct tracer *tracer, const struct announcements *announced);

/* Lets discovery look at PID again. Call this for a process that has been detached from, and may
 * come to match later. */
void discovery_reconsider(struct discovery *discovery, pid_t pid);
