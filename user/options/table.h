/* The one table of options. */
#pragma once

#include "user/options/options.h"

struct option;

typedef struct error *option_setter(struct options *options, const struct option *option,
				    const char *value);

enum option_traits {
	FOR_TRACE = 1 << ACTION_TRACE,
	FOR_REPORT = 1 << ACTION_REPORT,
	FOR_CHECK = 1 << ACTION_CHECK,
	FOR_RESTORE = 1 << ACTION_RESTORE,
	FOR_DAEMON = 1 << ACTION_DAEMON, /* as a flag, and as a key of its configuration */
	FOR_ALL = (1 << ACTION_HELP) - 1,
	OF_HEAP = 1 << 8,	 /* it means nothing under --view pages */
	VALUE_OPTIONAL = 1 << 9, /* so it must be attached with = */
	NOT_A_KEY = 1 << 10,
};

struct option {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* what to call it in the help; NULL if it takes none */
	option_setter *set;
	size_t field; /* in struct options, for the setters that serve several */
	uint64_t traits;
	const char *help;    /* NULL keeps it out of the help */
	const char *heading; /* it begins a group */
};

/* Ends with one that has no name. */
extern const struct option option_table[];

/* The keys of the daemon's configuration that are not flags too. It ends the same way. */
extern const struct option key_table[];

static inline uint64_t option_bit(const struct option *option)
{
	return (uint64_t)1 << (option - option_table);
}

/* Splits TEXT into words as a shell would, with no expansion. NULL if a quote is left open. The
 * result is for freeargv(). */
char **split_words(const char *text);

void options_set_defaults(struct options *options, enum action action);

/* The first word of the command line that chooses it. */
const char *action_word(enum action action);

/* Refuses options that do not go together, and fills in what follows from the rest. OF_HEAP is one
 * with that trait that was given, or NULL. */
struct error *options_settle(struct options *options, const struct option *of_heap);
