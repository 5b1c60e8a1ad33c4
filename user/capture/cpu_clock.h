/* Sampling what each CPU is running, for --time. */
#pragma once

#include "user/base/error.h"
#include "user/capture/links.h"

/* Runs PROGRAM at each sample. Adds to LINKS what it has opened, also when it fails. */
struct error *cpu_clock_attach(int program, struct links *links);
