/* Finding the processes that match --comm, --cgroup or --all, and attaching to them.
 *
 * They are found by listing /proc, which costs nothing for most short-lived processes, and serves
 * alike for an exec, a new name and a move to a cgroup. For the daemon, BPF also announces the
 * processes that cannot wait for the next listing (ingest/announcements.h). */
#pragma once

#include "user/control/options.h"

/* For a tracer that has a match. If its capture announces processes, this asks for those that match
 * and take memory. */
struct discovery *discovery_create(struct tracer *tracer);
void discovery_destroy(struct discovery *discovery);

/* Attaches to the processes that have come to match. Unless THOROUGH, it looks only at new and
 * young ones, which costs next to nothing when there are none. */
void tracer_discover(struct tracer *tracer, bool thorough);

/* For a watcher. A process of this name is taken on as soon as it starts, and not only once it
 * takes memory. */
void tracer_expect(struct tracer *tracer, const char *name, bool is_expected);

/* Tells the watcher of the victims, and attaches to the new processes. True if it has attached to
 * any.
 */
bool discovery_take_announced(struct tracer *tracer, const struct announcements *announced);

/* For a process that has been detached from, and may come to match again. */
void discovery_reconsider(struct discovery *discovery, pid_t pid);
