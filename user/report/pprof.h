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
	uint64_t duration;  /* if the rows hold changes, over how long; or else 0 */
	bool resident;	    /* resident_space takes the place of inuse_space */
	/* No two files share an address. Alloy knows a stack by its addresses and labels alone. */
	bool keeps_files_apart;
};

/* It has four sample types, as Alloy takes no more, and its labels are all strings, as Pyroscope
 * drops the others. The selection is ranked and named. Errors stay in the stream. */
void pprof_write_scrape(FILE *stream, const struct selection *selection,
			const struct pprof_scrape *scrape);
