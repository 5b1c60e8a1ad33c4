/* The one table of options, and their defaults.
 *
 * The parser of the command line, --help, the man page, the shell completions and the keys of the
 * daemon's configuration all come from this table, so a new option is a row in table.c and a field
 * in struct options. */
#pragma once

#include "user/options/setters.h"

/* All options. The table ends with a row whose name is NULL. */
extern const struct option option_table[];

/* The keys of the daemon's configuration that are not flags too. This table also ends with a row
 * whose name is NULL. */
extern const struct option key_table[];

static inline uint64_t option_bit(const struct option *option)
{
	return (uint64_t)1 << (option - option_table);
}

void options_set_defaults(struct options *options, enum action action);

/* Returns the word that chooses ACTION at the start of the command line. */
extern const char *const action_words[ACTION_HELP];

/* Returns an error for options that do not go together, and otherwise fills in the values that
 * follow from the given ones. The argument OF_HEAP is an option with the trait OF_HEAP that the
 * user gave, or NULL if there was none. */
struct error *options_settle(struct options *options, const struct option *of_heap);
