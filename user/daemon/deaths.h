/* Deciding which processes get a saved profile when they end, and asking the saver for it.
 *
 * A profile is saved after a kill for want of memory, after a crash, and after any end of a
 * suspect, which is a process that has heap probes or a reason for them. Deaths that repeat are
 * throttled, and each that gets no profile for that reason is counted. Only the controlling thread
 * uses it. */
#pragma once

#include "user/daemon/kills.h"
#include "user/daemon/saver.h"
#include "user/daemon/throttle.h"
#include "user/daemon/watched.h"

struct deaths {
	struct shared_state *shared;
	struct saver *saver; /* NULL once it has stopped */
	struct throttle throttle;
	struct kills kills;
	bool queue_was_full; /* the saver refused the last request, which has been logged */
};

/* Notes that a process has ended. Returns true if its profile will be saved, in which case the
 * caller must keep the process's figures until then. */
bool deaths_note(struct deaths *deaths, const struct watched *watched, struct ending ending,
		 uint64_t time);

/* Notes a victim of the OOM killer that died before it could be watched. */
void deaths_note_victim(struct deaths *deaths, const struct victim *victim, uint64_t time);

/* Saves the profile of a process that is still running. */
void deaths_save_living(struct deaths *deaths, const struct watched *watched,
			enum occasion occasion);
