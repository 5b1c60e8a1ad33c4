/* Which HTTP requests the daemon answers: those that carry its token, if it has one, and that name
 * a host it knows.
 *
 * The check of the Host header is against DNS rebinding. A web page can point a name of its own at
 * a loopback address, and then read what is there. So over TCP the header must be an address,
 * localhost, the machine's name, or a name that the operator gave. */
#pragma once

#include "user/options/config.h"

/* Each function takes the value of an HTTP header, or NULL if the request lacks that header. */
bool access_allows_host(const struct config *config, const char *host);

/* The token may come as a bearer token, or as the password of any user. */
bool access_allows_credentials(const struct config *config, const char *authorization);
