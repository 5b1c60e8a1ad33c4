/* Telling why the kernel would not load BPF programs, and whose fault that is. */
#pragma once

#include "user/base/error.h"

/* Takes over libbpf's messages, which go to standard error only if VERBOSE. */
void loading_listen(bool verbose);

/* For a failure of libbpf's that this thread has just met. WHAT names the programs. */
struct error *loading_error(const char *what);
