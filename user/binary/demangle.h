/* Turning the symbols of C++ and Rust into the names that their source has. libiberty does the
 * work.
 *
 * A symbol comes from a target's file, so it may be made to expand without end, or to overflow the
 * stack. A name that is too long is cut short. libiberty guards against an overflow by leaving any
 * C++ symbol of over 1,024 bytes as it is. Only a worker of the symbol helper lifts that limit, as
 * it may crash. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Longer names are cut. */
#define MAX_TEXT_BYTES 8192

#define MAX_FATAL_SYMBOLS 16

bool is_mangled(const char *symbol);

/* Hashes of symbols, in memory that outlives a crash of the process that demangles. Whoever runs
 * that process again first adds CURRENT to the list, so a crash costs one name its demangling. */
struct fatal_symbols {
	volatile uint64_t current; /* the one that is being demangled; or 0 */
	uint64_t hashes[MAX_FATAL_SYMBOLS];
	size_t count;
};

/* From this call on, symbols of up to MAX_TEXT_BYTES are tried, except those in FATAL. If FATAL's
 * list is full, libiberty's limit of 1,024 bytes still applies. Call this only in a process with
 * one thread. */
void demangle_allow_long_symbols(struct fatal_symbols *fatal);

/* Both functions return the demangled name, which the caller frees. They drop a symbol's version,
 * and otherwise leave a name that is not mangled as it is. */
char *demangle(const char *symbol);
char *demangle_without_parameters(const char *symbol);
