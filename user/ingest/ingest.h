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

/* Returns a descriptor that is readable while MESSAGE_TAKE_CHANGES has something to give. */
int ingest_fd(const struct ingest *ingest);

/* Returns a copy of the profile within SCOPE, whose frames have no names yet. FINAL says that it is
 * for the last report of the run. Any thread may call this. Only one snapshot exists at a time, so
 * this waits for the previous one to be released. */
struct snapshot *ingest_snapshot(struct ingest *ingest, bool final, struct scope scope);

/* Names the frames of the rows in SELECTION, which are the rows of a snapshot that will be
 * shown. */
void ingest_name(struct ingest *ingest, struct selection *selection);

/* Corrects the profile's regions, its list of mappings, from /proc, for the process PID or for all
 * processes if PID is 0. This cannot be done once tracing has stopped. Taking a snapshot does this
 * too. Checks run one at a time. */
void ingest_check_regions(struct ingest *ingest, int pid);

/* The functions below are for the control thread. Their slow work runs on that thread, and not on
 * the ingest thread. */

/* Scans a process's page tables, and makes the result the baseline against which reports explain
 * the growth of its memory. */
void ingest_start_account(struct ingest *ingest, uint32_t slot, int pid);

/* The three functions below never wait for a snapshot, so that no target waits for a report. While
 * a snapshot exists, a scan is made only if the budget has room to spare, and no file is closed. */

/* Scans the page tables of a process that is being held at its exit. */
void ingest_scan_at_exit(struct ingest *ingest, int pid);

/* Scans up to MOST of the processes whose last scan is most out of date, within a small share of
 * the time. */
void ingest_refresh_scans(struct ingest *ingest, size_t most);

/* Destroys the modules that nothing uses. NEEDED has a flag for each module index below
 * MAX_MODULES, set for the modules that the caller uses. If this returns true, the modules whose
 * flag is still clear have been destroyed. */
bool ingest_close_files(struct ingest *ingest, bool *needed);
