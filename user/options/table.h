/* The one table of options. */
#pragma once

#include "user/options/options.h"

struct option;

typedef struct error *option_setter(struct options *options, const struct option *option,
				    const char *value);

struct option {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* what to call it in the help; NULL if it takes none */
	option_setter *set;
	size_t field;	     /* in struct options, for the setters that serve several */
	const char *help;    /* NULL keeps it out of the help */
	const char *heading; /* it begins a group */
};

/* Ends with one that has no name. */
extern const struct option option_table[];

/* Splits TEXT into words as a shell would, with no expansion. NULL if a quote is left open. The
 * result is for freeargv(). */
char **split_words(const char *text);

void regex_destroy(regex_t *regex);

void options_set_defaults(struct options *options);
