/* Explaining why the kernel would not load BPF programs.
 *
 * libbpf gives only an error number, and prints the verifier's log. This keeps the end of that log,
 * and works out whether the cause is an old kernel, a security setting or a bug of ours. */
#pragma once

#include "user/base/error.h"

/* Takes over libbpf's messages, which go to standard error only if VERBOSE. */
void loading_listen(bool verbose);

/* Returns the error for a failure of libbpf's that this thread has just met. WHAT names the
 * programs in its text. */
struct error *loading_error(const char *what);
