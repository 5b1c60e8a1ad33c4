/* The sentences and phrases that several formats share, such as how a process ended.
 *
 * They are made here so that the text report, the HTML report and the comments of other formats
 * say the same thing in the same words. Each function returns one line that is safe to print,
 * even where it quotes a target. The caller frees it. */
#pragma once

#include "user/profile/snapshot.h"

/* "shopd (pid 4121)". */
char *remark_process(const struct image_snapshot *image);

/* "exited with status 1"; NULL for a process that has not ended. */
char *remark_ending(struct ending ending);

/* "resident memory was last scanned 0.4 s before its end"; NULL unless it has ended since a scan.
 */
char *remark_scan_age(const struct image_snapshot *image);

/* "heap +16.4 MiB, allocator slack +4.0 MiB, mappings…": what the change in RSS is made of. */
char *remark_rss_terms(const struct image_snapshot *image);

/* "neither trace covers the 2 h between them, in which…"; NULL unless a comparison has such a gap.
 */
char *remark_uncovered(const struct image_snapshot *image);

/* "file /var/db and 2 more, 8 MiB swapped out": what a row's mappings are. NULL for a row that
 * does not divide its memory by kind and file. */
char *remark_parts(const struct row *row);

/* "extended Go's heap, and need not hold the memory: go tool pprof…": for a row that made a pool
 * grow, whose memory other code may be using. NULL for any other row. */
char *remark_pool(const struct row *row);

/* "3 processes left out"; NULL if none was. */
char *remark_left_out(const struct snapshot *snapshot);

/* "the probes were taken off after 30 s"; NULL for a heap that was traced all along. */
char *remark_heap_span(const struct snapshot *snapshot, const struct image_snapshot *image);

/* "probes cost about 7% of a core", while they were in place. */
char *remark_probe_cost(const struct snapshot *snapshot, const struct image_snapshot *image);

/* "anonymous memory grows that no probed allocator explains (20 MiB); it may come from…";
 * NULL if none does. */
char *remark_unprobed_growth(const struct image_snapshot *image);

/* ": 5 events dropped (5 releases), so leaks may be false", to go after the word "lossy". It may be
 * empty. HAS_UNPROBED says that memory grows which no probed allocator explains. LOSSES counts that
 * as one gap in coverage, but it gets words of its own. */
char *remark_losses(struct losses losses, bool has_unprobed);

/* "exact"; or "sampled" or "lossy", and why. Then what the view's figures leave out. */
char *remark_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
		      enum view_kind view);
