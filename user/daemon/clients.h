/* The table of open HTTP connections, which limits how many there are and how long each lasts.
 *
 * libevent 2.1 limits neither, and its timeouts start again with each byte. So this makes each
 * connection's buffer and keeps a reference to it, by which it can hang up. When the table is full,
 * a new client replaces the one with the least time left. Only the HTTP thread uses it. */
#pragma once

#include "user/daemon/stats.h"

#include <event2/bufferevent.h>

#define MAX_CLIENTS 32
#define MAX_REQUEST_BYTES 8192

/* To initialise this, set `stats` and leave the rest as zeros. */
struct clients {
	struct stats *stats;
	struct client {
		struct bufferevent *connection; /* NULL for a free slot */
		uint64_t deadline;		/* the time at which the daemon hangs up */
	} all[MAX_CLIENTS];
};

/* Makes the buffer of a connection that has just been accepted. */
struct bufferevent *clients_admit(struct clients *clients, struct event_base *base);

/* Extends the deadline of a client whose request was valid, so that it has time to read the answer.
 * The answer will be ready after DELAY nanoseconds. */
void clients_await_reading(struct clients *clients, const struct bufferevent *connection,
			   uint64_t delay);

/* Frees the connections that are done, and hangs up on those whose deadline has passed at TIME.
 * Returns true if any connection is left. */
bool clients_sweep(struct clients *clients, uint64_t time);
