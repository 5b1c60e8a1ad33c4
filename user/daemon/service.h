/* The daemon's life from start to stop: it sets up the tracer, the saver and the HTTP server, and
 * runs the control loop.
 *
 * The calling thread controls the tracer and makes all decisions. It takes no snapshot and serves
 * no client, so neither holds it up. */
#pragma once

#include "user/control/tracer.h"
#include "user/options/config.h"

/* TRACING is as it would be for a trace with CONFIG's options. It forks, so it must come before any
 * other thread. SIGHUP reloads, SIGUSR1 reports, and SIGINT and SIGTERM end it. */
struct error *service_run(const struct config *config, struct tracer_options tracing);
