/* Finding a function by the name that a user would give it. */
#pragma once

#include "user/binary/debug_files.h"
#include "user/probes/sites.h"

/* Adds a site at the entry of each function called NAME: as its symbol is, demangled, or demangled
 * without parameters and outer scopes. */
void named_function_sites(const struct module *module, const struct debug_sources *sources,
			  const char *name, struct sites *sites);
