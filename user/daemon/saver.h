/* The daemon's thread for slow work: it saves profiles, prints the periodic report, and keeps the
 * state directory within its limits. So the controlling thread never waits for symbols or for a
 * disk.
 *
 * Requests to save wait in a queue of fixed size. Those for processes that have died come before
 * all other work. */
#pragma once

#include "user/daemon/shared.h"
#include "user/options/options.h"

struct save_request {
	enum occasion occasion;
	int pid;
	unsigned image;
	struct ending ending; /* END_NOT_YET for a living process */
	bool is_suspect;     /* it grew or had heap probes, so a full queue does not turn it away */
	bool under_pressure; /* a signal has killed it while memory was short */
	bool heap_missed_growth; /* see duty_cycle_missed_growth() */
};

/* What the log says has become of the process; NULL if it lives. */
const char *request_verb(const struct save_request *request);

struct saver;

/* It deletes nothing until saver_configure(), which must come before any request. */
struct error *saver_start(struct shared_state *shared, struct saver **saver);

/* Saves the profiles that are waiting, and then ends the thread. Takes NULL. */
void saver_stop(struct saver *saver);

/* It keeps nothing that points into OPTIONS. */
void saver_configure(struct saver *saver, const struct options *options);

/* False if too many are waiting. */
bool saver_save(struct saver *saver, const struct save_request *request);

/* Asks for the report of dump.h. */
void saver_dump(struct saver *saver);
