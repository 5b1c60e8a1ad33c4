/* The one table of options, and their defaults.
 *
 * The parser of the command line, --help, the man page, the shell completions and the keys of the
 * daemon's configuration all come from this table, so a new option is a row in table.c and a field
 * in struct options. */
#pragma once

#include "user/options/setters.h"

/* Ends with one that has no name. */
extern const struct option option_table[];

/* The keys of the daemon's configuration that are not flags too. It ends the same way. */
extern const struct option key_table[];

static inline uint64_t option_bit(const struct option *option)
{
	return (uint64_t)1 << (option - option_table);
}

void options_set_defaults(struct options *options, enum action action);

/* The first word of the command line that chooses it. */
extern const char *const action_words[ACTION_HELP];

/* Refuses options that do not go together, and fills in what follows from the rest. OF_HEAP is one
 * with that trait that was given, or NULL. */
struct error *options_settle(struct options *options, const struct option *of_heap);
