/* The listening socket of the daemon's HTTP server, which is TCP or Unix. A Unix socket has mode
 * 0600, so that only root can connect, and its file is removed when it is closed. */
#pragma once

#include "user/base/error.h"
#include "user/options/address.h"

struct listener {
	int fd;			/* -1 for none */
	struct address address; /* with the port that the kernel chose, if it was asked to */
};

/* Opens the socket, replacing one that a killed daemon left behind. Call this before any thread
 * starts, because it changes the umask for a moment. LISTENER needs listener_close() even after an
 * error. */
struct error *listener_open(struct listener *listener, const struct address *address);
void listener_close(struct listener *listener);
