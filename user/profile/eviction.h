/* Keeping the profile within its budget.
 *
 * Nothing gives way while the budget has room. Once it is full, the largest table does: the blocks,
 * the regions, or the stacks of one view, of one image. So no kind of table starves another, and a
 * process loses nothing while another holds more. Whatever costs no accuracy is tried first. */
#pragma once

#include "user/profile/profile.h"

/* Measures the budget, and has tables give way if it is full. */
void profile_review_budget(struct profile *profile);

/* Lends the report of the present snapshot up to WANTED bytes in all, and returns how many it may
 * use. The tables go on growing, so half of the room stays theirs. */
size_t profile_lend(struct profile *profile, size_t wanted);

/* The same once tracing has stopped: lends all the room, and if that is less than WANTED, gives up
 * the blocks for more. */
size_t profile_lend_all(struct profile *profile, size_t wanted);
