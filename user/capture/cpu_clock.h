/* Running a BPF program on every CPU at a fixed rate, for --time.
 *
 * The program notes whether the CPU is in a traced allocator. Idle CPUs are not sampled. */
#pragma once

#include "user/base/error.h"
#include "user/capture/links.h"

/* Runs PROGRAM at each sample. Adds to LINKS what it has opened, also when it fails. */
struct error *cpu_clock_attach(int program, struct links *links);
