/* The ingest thread, as the rest of allocbpf sees it: the thread that reads BPF's events and keeps
 * the profile up to date with them.
 *
 * It alone touches the profile. Other threads tell it things by the messages in messages.h, and
 * read its figures as snapshots. It does not choose processes or place probes, and it never calls
 * the code that does: when there is something to act on, it makes a descriptor readable. */
#pragma once

#include "user/ingest/messages.h"
#include "user/ingest/options.h"

struct ingest;

struct error *ingest_start(const struct ingest_options *options, struct ingest **ingest);

/* Every process must have been removed, and every snapshot released. INGEST may be NULL. */
void ingest_destroy(struct ingest *ingest);

/* Returns once the message has been handled. Any thread may send. */
struct recorded_state ingest_send(struct ingest *ingest, struct message message);

/* Readable while MESSAGE_TAKE_CHANGES has something to give. */
int ingest_fd(const struct ingest *ingest);

/* Any thread may take snapshots. There is one at a time, with all rows but no names yet, so this
 * waits for the last to be released. */
struct snapshot *ingest_snapshot(struct ingest *ingest, bool final, struct scope scope);

/* Names the frames of the selected rows. */
void ingest_name(struct ingest *ingest, struct selection *selection);

/* Makes the regions of the process PID, or with 0 of all, agree with /proc, which cannot be done
 * once tracing has stopped. Taking a snapshot does this too. Checks run one at a time. */
void ingest_check_regions(struct ingest *ingest, int pid);

/* The rest is for the control thread, which does the slow part of each itself. */

/* Scans a process's pages, and makes that the point from which reports account for its growth. */
void ingest_start_account(struct ingest *ingest, uint32_t slot, int pid);

/* The last three never wait, so that no target waits for a report. While a snapshot exists, a
 * scan is made only if the budget has room to spare, and no file is closed. */

/* Scans a process that is being held at its exit. */
void ingest_scan_at_exit(struct ingest *ingest, int pid);

/* Scans up to MOST of the processes whose last scan is most out of date, within a small share of
 * the time. */
void ingest_refresh_scans(struct ingest *ingest, size_t most);

/* Destroys the modules that nothing uses. NEEDED has a flag for each index below MAX_MODULES, set
 * for those that the caller uses. If this returns true, those whose flag is still clear are gone.
 */
bool ingest_close_files(struct ingest *ingest, bool *needed);
