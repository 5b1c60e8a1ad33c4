/* Finding the function of --per, whose calls are counted as units of work.
 *
 * It is looked for by name in each file of code that a target maps. A search reads symbol tables
 * and debug information, so each file is searched only once, however many targets map it. */
#pragma once

#include "user/binary/debug_files.h"
#include "user/binary/module.h"
#include "user/probes/sites.h"

struct unit_function {
	const char *name; /* NULL without --per */
	/* Where to look for debug files. This leaves out debuginfod, as a fetch could hold up a
	 * command for minutes. */
	struct debug_sources sources;
	struct searched_module {
		uint32_t index; /* the module's */
		struct sites sites;
	} * searched;
	size_t searched_count;
};

/* Returns the instructions of MODULE to probe so as to count the function's calls. For most modules
 * the list is empty. The result holds until the next call. */
const struct sites *unit_function_sites(struct unit_function *function,
					const struct module *module);

/* Returns the warning for a process in which the function has not been found. */
struct error *unit_function_absence(const struct unit_function *function,
				    const struct module *program, pid_t pid);

/* Forgets each module whose flag in NEEDED, an array by module index, is false. If NEEDED is NULL,
 * it forgets all modules. */
void unit_function_keep(struct unit_function *function, const bool *needed);
