/* The state directory: saved profiles, within limits on their size and age.
 *
 * A profile's name is TIME-OCCASION-PROCESS-PID.allocbpf, and no file with another name is ever
 * deleted. When space is short, profiles are deleted from whichever process takes the most, so a
 * process that crashes in a loop pushes out only its own profiles. One daemon has the directory at
 * a time. */
#pragma once

#include "user/base/error.h"

#include <stdint.h>
#include <time.h>

/* Why a profile is saved. Each row has the enum constant, and the word in the file's name and in
 * the metrics. */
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
	uint64_t size, age; /* the limits: total bytes, and age in nanoseconds */
};

struct store {
	const char *path;
	int directory;
};

/* Makes the directory if need be. PATH must outlive the store, which needs store_close() even after
 * an error. */
struct error *store_open(struct store *store, const char *path);
void store_close(struct store *store);

/* Returns the path for a new profile. The caller frees it. */
char *store_path_for(const struct store *store, time_t time, enum occasion occasion,
		     const char *process, int pid);

/* Deletes the profiles that are beyond LIMITS at TIME, and returns the bytes that the rest take.
 * NEWEST is the path of the profile just saved, or NULL. That profile is deleted only if it alone
 * exceeds the size limit. */
uint64_t store_prune(const struct store *store, struct retention limits, time_t time,
		     const char *newest);
