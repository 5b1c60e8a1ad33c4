/* An error: a failure of set-up or I/O, as one line that gives its cause and one that gives a
 * remedy.
 *
 * A function that can fail returns an error, or NULL if it has succeeded. The caller then owns the
 * error, and must pass it on or destroy it. Only cli/ and daemon/ print them. */
#pragma once

#include <stdbool.h>

struct error {
	char *cause;
	char *remedy;
	int number;	  /* errno, or 0 */
	bool wrong_usage; /* the command line is at fault */
};

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

enum error_kind { ERROR_PLAIN, ERROR_OF_USAGE, ERROR_OF_SYSTEM };

PRINTF_LIKE(3)
struct error *error_create(enum error_kind kind, const char *remedy, const char *cause, ...);

/* Each of these takes the remedy, and then the cause as a printf() format with its arguments.
 * error_from_errno() appends the text of errno to the cause. */
#define error_new(...) error_create(ERROR_PLAIN, __VA_ARGS__)
#define error_usage(...) error_create(ERROR_OF_USAGE, __VA_ARGS__)
#define error_from_errno(...) error_create(ERROR_OF_SYSTEM, __VA_ARGS__)

/* Replaces the remedy, and returns ERROR. */
PRINTF_LIKE(2) struct error *error_remedy(struct error *error, const char *remedy, ...);

/* Returns FIRST if it is not NULL, and then destroys SECOND. Otherwise returns SECOND. */
struct error *error_first(struct error *first, struct error *second);

void error_destroy(struct error *error);

/* The remedy for a failure to get a new descriptor. */
#define FILE_LIMIT_REMEDY "Raise the limit on open files (ulimit -n)."
