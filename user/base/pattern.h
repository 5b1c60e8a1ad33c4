/* A pattern that the user gives, to be matched against names from a target.
 *
 * It means what it does to grep -E in the C locale. Where grep gives a piece of syntax no meaning,
 * as with \d and (?i), it has Perl's. A name also matches if it contains the pattern as plain text,
 * so that a name copied from a report needs no escaping. Names are bytes in any encoding, and
 * PCRE2's limits bound the time and memory that one may take. One thread uses a pattern at a time.
 */
#pragma once

#include "user/base/error.h"

#include <stddef.h>

struct pattern;

struct error *pattern_create(const char *text, struct pattern **out);
void pattern_destroy(struct pattern *pattern);

/* Whether NAME matches. If matching reaches PCRE2's limits, this counts the name as undecided and
 * returns IF_UNDECIDED. */
bool pattern_matches(struct pattern *pattern, const char *name, bool if_undecided);

/* Returns how many names were undecided since the last call, and resets the count. */
size_t pattern_take_undecided(struct pattern *pattern);

const char *pattern_text(const struct pattern *pattern);
