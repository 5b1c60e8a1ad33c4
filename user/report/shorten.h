/* Making demangled names short enough to read. */
#pragma once

/* Without its return type and parameters, and with <…> for template arguments. To be freed. */
char *shorten_function(const char *name);
