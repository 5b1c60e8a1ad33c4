/* Regular expressions that the user gives. */
#pragma once

#include <stdbool.h>

/* The C library writes out every repetition, copies what follows each anchor, recurses into every
 * group, and takes exponential time over loops that can match nothing, given an anchor in one or
 * many forks. So a short pattern can take all memory, or for ever. False for such a one; other
 * faults are left to regcomp. */
bool pattern_is_modest(const char *pattern);
