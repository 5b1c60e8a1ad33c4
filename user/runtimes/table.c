#include "user/runtimes/table.h"

#define ALL_RUNTIMES(X) RUNTIMES(X) X(perf_map)

#define DECLARE(name) extern const struct runtime name##_runtime;
ALL_RUNTIMES(DECLARE)

#define ROW(name) &name##_runtime,
const struct runtime *const runtime_table[] = { ALL_RUNTIMES(ROW) NULL };
