/* Naming the function that holds each address of a lookup, from the symbol tables.
 *
 * Several symbols may name the same code. They may be aliases of one function, and then any of
 * them is right. Or the code is folded: different functions came out as the same instructions,
 * and the compiler or the linker kept only one copy. Only the caller knows which of those it
 * called, so unless the lookup says, the answer lists them all. */
#pragma once

#include "user/binary/lookup.h"

#define GOLD_NOTE ".note.gnu.gold-version"

struct function {
	struct symbol *symbols; /* all with one address and size, the best name first */
	size_t count;
	bool is_folded; /* some of them are different functions */
};

struct functions {
	struct function *all; /* for each address */
	size_t count;
	Elf *module, *debug, *mini; /* the module, its debug file, and its MiniDebugInfo */
	char *mini_bytes;
	bool linker_folds; /* the module's linker is one that can fold functions */
	char **unlisted_names;
	size_t unlisted_count;
};

struct functions functions_read(const struct lookup *lookup);
void functions_deinit(struct functions *functions);

#define SCOPED_FUNCTIONS __attribute__((cleanup(functions_deinit)))

/* Answers the address at INDEX with the name of its function, or with those of all that it may be.
 */
void functions_answer(const struct lookup *lookup, const struct functions *functions, size_t index);

/* Answers LOOKUP from the symbol tables, those of the debug file and of MiniDebugInfo included. An
 * address that no symbol covers gets no answer. One in folded code gets the names of all the
 * functions that were folded there, unless the lookup says which was called. */
void lookup_functions(const struct lookup *lookup);

/* The names by which DWARF may know a symbol, its linkage name and its plain name, each hashed by
 * lookup_key(). */
struct symbol_keys {
	uint64_t linkage, plain;
};

struct symbol_keys symbol_keys(const struct symbol *symbol);

static inline bool has_key(struct symbol_keys keys, uint64_t key)
{
	return key == keys.linkage || key == keys.plain;
}
