/* The daemon's read-only HTTP server, built on libevent. routes.h has what it serves.
 *
 * It has a thread of its own, so whatever clients do holds up only other clients. A connection
 * carries one request. */
#pragma once

#include "user/daemon/listener.h"
#include "user/daemon/shared.h"
#include "user/options/config.h"

struct http;

/* Starts the server. LISTENER must outlive the server, and CONFIG must stay valid until
 * http_configure() has replaced it. */
struct error *http_start(struct shared_state *shared, const struct listener *listener,
			 const struct config *config, struct http **http);

/* For both of these, HTTP may be NULL. */
void http_configure(struct http *http, const struct config *config);
void http_stop(struct http *http);
