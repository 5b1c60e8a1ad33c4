/* What is read from machine code. */
#pragma once

#include "bpf/abi/state.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where in a function to put its probe, as a distance from its entry.
 *
 * The kernel emulates a few instructions and single-steps the rest, at several times the cost.
 * This finds the first emulated one that every call reaches exactly once, with the stack pointer
 * and the arguments that SHAPE uses intact. Where that cannot be proved it gives the entry, and
 * sets shape->stepped if that needs stepping. */
size_t x86_64_probe_site(const uint8_t *function, size_t size, union entry_shape *shape);

/* Whether CODE is the system call that a signal handler returns to. */
bool x86_64_is_signal_return(const uint8_t *code, size_t length);
