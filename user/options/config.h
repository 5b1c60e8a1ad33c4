/* The daemon's configuration: the keys and the rules of its INI file, and its command line, which
 * wins where both set an option.
 *
 * A configuration that has loaded is whole and valid, and never changes. A reload makes another. */
#pragma once

#include "user/options/options.h"

#define MAX_TOKEN_BYTES 512

enum heap_rule { HEAP_IF_GROWING, HEAP_ALWAYS, HEAP_NEVER };

/* What holds for some processes. Of the rules that match one, the first counts. */
struct process_rule {
	const char *name;
	unsigned line;
	struct process_match match;
	enum heap_rule heap;
	bool has_heap, has_fast, fast;
};

struct config {
	struct options options;
	const char *path; /* NULL if there was no file */
	struct process_rule *rules;
	size_t rule_count;
	char token[MAX_TOKEN_BYTES + 1]; /* empty for none */
	char *text;			 /* of the file, which the rest points into */
};

/* WORDS is the command line, which ends with NULL and must outlive the configuration. */
struct error *config_load(char **words, struct config **config);

/* The same, with TEXT in the place of the file, and no token. Takes over TEXT. */
struct error *config_parse(char **words, char *text, struct config **config);

void config_destroy(struct config *config);

/* Whether it has the token that listening at ADDRESS would need. */
struct error *config_check_exposure(const struct config *config, const struct address *address);

/* The keys that differ and that only a restart can change, as a list to be freed; or NULL. */
char *config_restart_keys(const struct config *running, const struct config *config);

/* NULL if none matches. */
const struct process_rule *config_rule_for(const struct config *config, pid_t pid);
