/* Scanning a process's page tables to learn what it has resident, and deciding when to.
 *
 * profile/scan.h tells how a scan works. Reading page tables is slow, so the thread that wants a
 * scan reads them, between one message that copies the regions and another that keeps the result.
 *
 * A process that has ended cannot be scanned, and most give no warning. So besides the scan before
 * each snapshot, a process is scanned every so often while it runs. */
#pragma once

#include "user/ingest/mailbox.h"
#include "user/ingest/recorder.h"

/* Notes what is resident now, as the point from which the report accounts for growth. */
void page_scan_start_account(struct mailbox *mailbox, uint32_t slot, int pid);

/* The next three take the memory that is kept free for a snapshot, so none may exist meanwhile. */

/* Scans the process PID, or with 0 all. */
void page_scan_for_snapshot(struct mailbox *mailbox, int pid);

/* For a process that is being held at its exit. No rougher size will replace what this finds. */
void page_scan_at_exit(struct mailbox *mailbox, int pid);

/* Scans up to MOST of the processes whose last scan is most out of date, within a small share of
 * the time. PAID_AT, which starts as 0, keeps when such scans will be within that share again. */
void page_scan_refresh(struct mailbox *mailbox, size_t most, uint64_t *paid_at);

/* The ingest thread's part of a scan. */
void page_scan_handle(struct recorder *recorder, const struct message *message);
