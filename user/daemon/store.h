/* The state directory: saved profiles, within limits on their size and age.
 *
 * A profile's name is TIME-OCCASION-PROCESS-PID.allocbpf, and no file with another name is ever
 * deleted. Room is made at the cost of whatever takes the most, so a process that crashes in a loop
 * pushes out only its own profiles. One daemon has the directory at a time. */
#pragma once

#include "user/base/error.h"

#include <stdint.h>
#include <time.h>

/* Why a profile is saved: name, and the word in its file's name and in the metrics. */
#define OCCASIONS(X)                     \
	X(OCCASION_OOM, "oom")           \
	X(OCCASION_CRASH, "crash")       \
	X(OCCASION_ENDED, "ended")       \
	X(OCCASION_PERIODIC, "periodic") \
	X(OCCASION_FINAL, "final")

#define OCCASION_NAME(name, word) name,
enum occasion { OCCASIONS(OCCASION_NAME) OCCASION_COUNT };

extern const char *const occasion_words[OCCASION_COUNT];

/* No more profiles than this are kept, however small. */
#define MAX_KEPT_PROFILES 1000

struct retention {
	uint64_t size, age;
};

struct store {
	const char *path;
	int directory;
};

/* Makes the directory if need be. PATH must outlive the store, which needs store_close() even after
 * an error. */
struct error *store_open(struct store *store, const char *path);
void store_close(struct store *store);

/* To be freed. */
char *store_path_for(const struct store *store, time_t time, enum occasion occasion,
		     const char *process, int pid);

/* Deletes what is beyond the limits at TIME, and returns the size of the rest. NEWEST, a path or
 * NULL, goes only if it is too large by itself. */
uint64_t store_prune(const struct store *store, struct retention limits, time_t time,
		     const char *newest);
