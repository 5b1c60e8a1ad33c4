/* C++ and Rust names as their source has them. */
#pragma once

#include <stdbool.h>

/* Longer names are cut. */
#define MAX_TEXT_BYTES 8192

bool is_mangled(const char *symbol);

/* Any other name is left as it is. Both drop a symbol's version, and give text to be freed. */
char *demangle(const char *symbol);
char *demangle_without_parameters(const char *symbol);
