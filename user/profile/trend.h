/* Giving each row of a snapshot its trend: a verdict of growing, flat or too early, and a rate.
 *
 * A stack grows if what it keeps has risen steadily and still does (curve.h), and if that cannot be
 * put down to its replacing blocks that are older than the trace (turnover.h). A view's rate is
 * always the exact sum of its rows'. docs/answers.md says what the verdicts mean, and how often
 * they are right. */
#pragma once

#include "user/profile/snapshot.h"

/* Gives every row its trend. It also frees the histories of the rows that are small and do not
 * grow. */
void snapshot_judge(struct snapshot *snapshot);
