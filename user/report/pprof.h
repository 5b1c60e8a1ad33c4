/* pprof's heap profile, in the form that the daemon serves to continuous profilers.
 *
 * Collectors such as Alloy, Pyroscope and Parca expect a profile to look like Go's, so this form
 * is stricter than the file that `--format pprof` writes (report.h). Both come from pprof.c. */
#pragma once

#include "user/profile/selection.h"

#include <stdio.h>

struct pprof_scrape {
	enum view_kind view;
	uint64_t wall_time; /* in nanoseconds: Alloy takes rates from the time between two */
	uint64_t duration;  /* if the rows hold changes, the nanoseconds that they cover; else 0 */
	bool resident;	    /* resident_space takes the place of inuse_space */
	/* Gives each file an address range of its own, because Alloy identifies a stack by its
	 * addresses and labels alone. */
	bool keeps_files_apart;
};

/* Writes SELECTION, the rows to show (profile/selection.h), which must be ranked and have its
 * frames named. The profile has four sample types, as Alloy takes no more, and its labels are all
 * strings, as Pyroscope drops the others. The caller checks STREAM for errors. */
void pprof_write_scrape(FILE *stream, const struct selection *selection,
			const struct pprof_scrape *scrape);
