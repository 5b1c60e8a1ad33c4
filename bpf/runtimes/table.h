/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The language runtimes whose frames a stack walk can follow.
 *
 * Each name is that of a folder here, which has the runtime's step, and of one in user/runtimes/,
 * which has the rest of its code. user/profile/runtime_table.c has its words. Saved profiles hold
 * these numbers, so a new runtime goes at the end.
 *
 * A runtime's step is the function that takes a walk past one of its frames. Its words are the
 * terms that reports use for it. */
#pragma once

#define RUNTIMES(X) X(hotspot)

#define RUNTIME_ID(name) RUNTIME_##name,
enum runtime_id { RUNTIMES(RUNTIME_ID) RUNTIME_COUNT };
