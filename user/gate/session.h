/* Switching the sampling in a process on and off, through the gate_state at STATE. */
#pragma once

#include "user/remote/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* Forgets all earlier samples. Returns the new session; 0 if the state cannot be written. */
uint64_t session_begin(struct memory *memory, uint64_t state, uint64_t mean);
void session_end(struct memory *memory, uint64_t state);

/* 0 if there is none. */
uint64_t session_current(struct memory *memory, uint64_t state);
