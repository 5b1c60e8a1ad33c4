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

/* Starts as its stats and zeros. */
struct clients {
	struct stats *stats;
	struct client {
		struct bufferevent *connection; /* NULL for a free slot */
		uint64_t deadline;
	} all[MAX_CLIENTS];
};

/* Makes the buffer of a connection that has just been accepted. */
struct bufferevent *clients_admit(struct clients *clients, struct event_base *base);

/* Gives a client whose request was good the time to take its answer, which comes after DELAY. */
void clients_await_reading(struct clients *clients, const struct bufferevent *connection,
			   uint64_t delay);

/* Frees those that are done, and hangs up on those whose time is up at TIME. True if any are
 * left. */
bool clients_sweep(struct clients *clients, uint64_t time);
