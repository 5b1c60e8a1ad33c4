/* Taking a snapshot of the profile, on the profile's thread. Events wait in the ring meanwhile, so
 * this only copies figures, and leaves all summing and judging to the thread that asked. */
#pragma once

#include "user/profile/profile.h"
#include "user/profile/snapshot.h"

/* Its one reference is the caller's. The total budget is told what the snapshot takes.
 * total_budget_end_snapshot() says that it has gone. */
struct snapshot *snapshot_take(struct profile *profile, uint64_t time, struct scope scope);
