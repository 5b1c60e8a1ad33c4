/* The daemon's configuration: the keys and the rules of its INI file, and its command line, which
 * wins where both set an option.
 *
 * A configuration that has loaded is whole and valid, and never changes. A reload makes another. */
#pragma once

#include "user/options/options.h"

#define MAX_TOKEN_BYTES 512

/* When a process is to have heap probes. */
enum heap_rule { HEAP_IF_GROWING, HEAP_ALWAYS, HEAP_NEVER };

/* The settings for the processes that `match` selects. If several rules match a process, the first
 * one applies. */
struct process_rule {
	const char *name;
	unsigned line; /* where the rule is in the file */
	struct process_match match;
	enum heap_rule heap;
	/* `has_heap` and `has_fast` say whether the rule sets `heap` and `fast` at all. `fast`
	 * allows --fast for the matching processes. */
	bool has_heap, has_fast, fast;
};

struct config {
	struct options options;
	const char *path; /* NULL if there was no file */
	struct process_rule *rules;
	size_t rule_count;
	/* The secret that HTTP clients must send; empty if none is needed. */
	char token[MAX_TOKEN_BYTES + 1];
	char *text; /* the contents of the file, which the other strings point into */
};

/* Loads the configuration from its file and from WORDS, the command line. WORDS ends with NULL, and
 * must outlive the configuration. */
struct error *config_load(char **words, struct config **config);

/* Like config_load(), but parses TEXT in place of the file, and reads no token. It takes ownership
 * of TEXT. */
struct error *config_parse(char **words, char *text, struct config **config);

void config_destroy(struct config *config);

/* Returns an error if other machines can reach ADDRESS and CONFIG has no token. */
struct error *config_check_exposure(const struct config *config, const struct address *address);

/* Returns a text that lists the keys which differ between the two configurations and which only a
 * restart can change, or NULL if there are none. The caller frees it. */
char *config_restart_keys(const struct config *running, const struct config *config);

/* Returns the first rule that matches the process, or NULL. */
const struct process_rule *config_rule_for(const struct config *config, pid_t pid);
