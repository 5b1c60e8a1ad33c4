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
	unsigned image;	      /* which of the process's programs to save, counted in execs */
	struct ending ending; /* END_NOT_YET for a living process */
	/* The process grew or had heap probes, so a full queue does not refuse the request. */
	bool is_suspect;
	bool under_pressure;	 /* a signal killed the process while memory was short */
	bool heap_missed_growth; /* see duty_cycle_missed_growth() */
};

/* Returns the words with which the log says how the process ended, or NULL if it is still
 * running. */
const char *request_verb(const struct save_request *request);

struct saver;

/* Starts the thread. It deletes no profile until saver_configure() is called, which must happen
 * before any request. */
struct error *saver_start(struct shared_state *shared, struct saver **saver);

/* Saves the profiles that are waiting, and then ends the thread. SAVER may be NULL. */
void saver_stop(struct saver *saver);

/* Applies OPTIONS. The saver keeps no pointer into them. */
void saver_configure(struct saver *saver, const struct options *options);

/* Queues a request. Returns false if too many requests are already waiting. */
bool saver_save(struct saver *saver, const struct save_request *request);

/* Asks for the report of dump.h. */
void saver_dump(struct saver *saver);
