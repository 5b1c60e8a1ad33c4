/* Finding where a function begins and ends, also in a stripped file.
 *
 * Without a symbol the answer is an estimate, which may take in padding or leave out a part that
 * the compiler moved away. */
#pragma once

#include "user/binary/code.h"

/* The function that begins at START, by reading its code: it ends where the code first stops with
 * no branch leading further. */
struct span function_from(const struct code_reader *code, uint64_t start);

/* The function that holds ADDRESS, by the file's symbols or its index of call frame information.
 * Empty if neither tells. */
struct span function_around(const struct code_reader *code, uint64_t address);
