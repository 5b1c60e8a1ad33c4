/* The commands of the program. Each is in the file of its name, and main.c picks one by the first
 * word of the command line. Each prints its own errors, and returns the exit status. */
#pragma once

#include "user/options/options.h"

/* allocbpf -p PID, or -- COMMAND: attaches, reports at intervals, and detaches. */
int trace_run(const struct options *options);

/* allocbpf report: shows a saved profile, or what has changed between two. */
int report_run(const struct options *options);

/* allocbpf daemon: watches every process until it is told to stop. */
int daemon_run(const struct options *options);

/* allocbpf check: tells what works on this kernel and target, and how to fix the rest. It loads the
 * BPF programs, but places no probe on a target. Returns 1 if tracing would fail. */
int check_run(const struct options *options);

/* allocbpf restore: removes the gate, which is the code that --fast maps into a process, after the
 * allocbpf that put it there was killed. */
int restore_run(const struct options *options);
