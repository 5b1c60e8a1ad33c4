/* Placing probes on a function that the user names, as with --per.
 *
 * The name may fit several functions, such as overloads, instances of a template or a compiler's
 * specialised clones. Each gets a site, which is an instruction to put a uprobe on (sites.h). */
#pragma once

#include "user/binary/debug_files.h"
#include "user/probes/sites.h"

/* Adds a site at the entry of each function called NAME: as its symbol is, demangled, or demangled
 * without parameters and outer scopes. */
void named_function_sites(const struct module *module, const struct debug_sources *sources,
			  const char *name, struct sites *sites);
