/* Finding the folded functions that have no symbol.
 *
 * When the gold linker folds a static function into an identical one, it leaves out its symbol. The
 * function's DWARF stays, at the address of the code that was kept, and stands in for the symbol
 * here. functions.h says what folding is. */
#pragma once

#include "user/binary/functions.h"

/* Whether the file at FD was linked by gold. No other has such functions. */
bool may_have_unlisted_functions(int fd);

void functions_add_unlisted(struct functions *functions, const struct lookup *lookup);

/* As lookup_functions(), but for folded code alone, and with those functions too. */
void lookup_unlisted_functions(const struct lookup *lookup);
