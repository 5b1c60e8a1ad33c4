/* A failure of set-up or I/O: one line of cause and one of remedy.
 *
 * A function that can fail returns one, or NULL. Only cli/ prints them. */
#pragma once

#include <stdbool.h>

struct error {
	char *cause;
	char *remedy;
	int number;	  /* errno, or 0 */
	bool wrong_usage; /* the command line is at fault */
};

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

PRINTF_LIKE(2) struct error *error_new(const char *remedy, const char *cause, ...);
PRINTF_LIKE(2) struct error *error_usage(const char *remedy, const char *cause, ...);

/* Ends the cause with what errno says. */
PRINTF_LIKE(2) struct error *error_from_errno(const char *remedy, const char *cause, ...);

/* Replaces the remedy, and returns ERROR. */
PRINTF_LIKE(2) struct error *error_remedy(struct error *error, const char *remedy, ...);

/* Returns the first that is not NULL, and destroys the other. */
struct error *error_first(struct error *first, struct error *second);

void error_destroy(struct error *error);
