/* The symbols of the function that holds each address of a lookup.
 *
 * Several symbols may name the same code. Aliases are names of one function, and any of them is
 * right. Twins are different functions that came out as the same instructions, which the compiler
 * or the linker then folded into one copy. Only the caller knows which twin it called. */
#pragma once

#include "user/binary/lookup.h"

#define GOLD_NOTE ".note.gnu.gold-version"

struct function {
	struct symbol *symbols; /* all with one address and size, the best name first */
	size_t count;
	bool is_folded; /* there are twins among them */
};

struct functions {
	struct function *all; /* for each address */
	size_t count;
	Elf *module, *debug, *mini;
	char *mini_bytes;
	bool linker_folds; /* the module's linker is one that can */
	char **lost_names;
	size_t lost_count;
};

void functions_init(struct functions *functions, const struct lookup *lookup);
void functions_deinit(struct functions *functions);

/* Adds the twins that only DWARF knows of. */
void functions_add_lost_twins(struct functions *functions, const struct lookup *lookup);

/* What DWARF may call a symbol, as keys that lookup_key() makes. */
struct symbol_keys {
	uint64_t linkage, plain;
};

struct symbol_keys symbol_keys(const struct symbol *symbol);

static inline bool has_key(struct symbol_keys keys, uint64_t key)
{
	return key == keys.linkage || key == keys.plain;
}
