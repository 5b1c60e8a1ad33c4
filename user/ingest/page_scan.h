/* Scanning a process's page tables to learn what it has resident, and deciding when to.
 *
 * profile/scan.h tells how a scan works. Reading page tables is slow, so the thread that wants a
 * scan reads them, between one message that copies the regions and another that keeps the result.
 *
 * A process that has ended cannot be scanned, and most give no warning. So besides the scan before
 * each snapshot, a process is scanned every so often while it runs. */
#pragma once

#include "user/ingest/state.h"

/* Scans the process PID, or all processes if PID is 0. Like the scans of ingest.h at an exit and
 * between reports, this takes the memory that is kept free for a snapshot, so the caller must hold
 * `one_scan`. */
void page_scan_for_snapshot(struct ingest *ingest, int pid);

/* The ingest thread's part of a scan. */
void page_scan_handle(struct recorder *recorder, const struct message *message);
