/* The thread that empties the ring. It owns the profile and the targets.
 *
 * It runs at the highest priority, or a few hundred busy threads would outrun it. So it shares no
 * lock with the others: they hand it a function to run between two records. */
#pragma once

#include "user/ingest/events.h"

struct drain;

struct error *drain_start(struct ring *ring, struct fold *fold, struct drain **drain);
void drain_stop(struct drain *drain);

/* Runs FUNCTION on the draining thread, after every record that is in the ring now, and waits. */
void drain_call(struct drain *drain, void (*function)(struct targets *, void *), void *argument);
