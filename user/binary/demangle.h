/* C++ and Rust names as their source has them. */
#pragma once

#include <stdbool.h>

/* Longer names are cut. */
#define MAX_TEXT_BYTES 8192

bool is_mangled(const char *symbol);

/* libiberty leaves a C++ symbol of over 1,024 bytes as it is, since it might overflow the stack.
 * From this call on, those of up to MAX_TEXT_BYTES are tried, and an overflow is caught. It takes
 * over SIGSEGV, and is for a process with one thread. */
void demangle_allow_long_symbols(void);

/* Any other name is left as it is. Both drop a symbol's version, and give text to be freed. */
char *demangle(const char *symbol);
char *demangle_without_parameters(const char *symbol);
