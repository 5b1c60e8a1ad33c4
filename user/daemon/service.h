/* The daemon's life from start to stop: it sets up the tracer, the saver and the HTTP server, and
 * runs the control loop.
 *
 * The calling thread controls the tracer and makes all decisions. It takes no snapshot and serves
 * no client, so neither holds it up. */
#pragma once

#include "user/control/tracer.h"
#include "user/options/config.h"

/* Runs the daemon. TRACING holds the tracer's options, as they would be for a trace with CONFIG's
 * options. This function forks, so call it before any other thread is started. SIGHUP reloads the
 * configuration, SIGUSR1 prints a report, and SIGINT and SIGTERM stop the daemon. */
struct error *service_run(const struct config *config, struct tracer_options tracing);
