/* Short forms of C++ and Rust function names, for reports that people read.
 *
 * The parameters, the return type and the suffixes of compiler-made clones are dropped, and
 * template arguments become "<…>". So two functions may have the same short name. It works on
 * the demangled text alone, and accepts any text. */
#pragma once

/* Returns NAME without its return type and parameters, and with <…> for template arguments. The
 * caller frees the text. */
char *shorten_function(const char *name);
