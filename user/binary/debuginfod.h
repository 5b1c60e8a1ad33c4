/* Fetching debug files from the servers in DEBUGINFOD_URLS.
 *
 * The client library brings curl and TLS with it, so it is loaded only when asked for. */
#pragma once

#include "user/base/error.h"

struct debuginfod;

struct error *debuginfod_open(struct debuginfod **debuginfod);
void debuginfod_close(struct debuginfod *debuginfod);

/* Fetches the debug file with this build id. Returns a descriptor of it in the client's cache, or
 * -1. */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id);
