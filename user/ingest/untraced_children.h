/* The note in a report that points from a traced process to its children, when they are not traced
 * and the work is done there.
 *
 * The master of a server such as nginx or PostgreSQL allocates next to nothing while its workers
 * grow. A report of the master alone would wrongly suggest that all is well. */
#pragma once

#include "user/process/descendants.h"
#include "user/profile/snapshot.h"

/* Adds a note for each process that has been idle, or has grown less than its descendants. */
void untraced_children_note(struct snapshot *snapshot, const struct descendants *at_start);
