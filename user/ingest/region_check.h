/* Checking the profile's regions against the kernel's list of mappings, and correcting them.
 *
 * Some mappings come and go without an event; profile/reconcile.h tells which, and how a check
 * works. Reading /proc/PID/maps is slow, so the thread that wants a check reads it, and sends a
 * message for each step that touches the profile. Nothing is checked once tracing has stopped. */
#pragma once

#include "user/ingest/mailbox.h"
#include "user/ingest/recorder.h"

/* Checks the process PID, or with 0 all. For any thread but the ingest thread, one at a time. */
void region_check_run(struct mailbox *mailbox, int pid, uint64_t max_memory);

/* The ingest thread's part of it. */
void region_check_handle(const struct recorder *recorder, const struct message *message);
