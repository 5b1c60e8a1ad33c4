/* Checking the profile's regions, the address ranges that it has from mmap and brk, against the
 * kernel's list of mappings, and correcting them.
 *
 * Some mappings come and go without an event; profile/reconcile.h tells which, and how a check
 * works. Reading /proc/PID/maps is slow, so the thread that wants a check reads it, and sends a
 * message for each step that touches the profile. Nothing is checked once tracing has stopped. */
#pragma once

#include "user/ingest/state.h"

/* Handles the messages that ingest_check_regions() sends. This runs on the ingest thread. */
void region_check_handle(const struct recorder *recorder, const struct message *message);
