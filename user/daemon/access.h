/* Which HTTP requests are answered.
 *
 * A web page can point a name of its own at a loopback address, and then read what is there. So
 * over TCP the Host header must be an address, localhost, or a name that the operator gave. */
#pragma once

#include "user/options/config.h"

struct access {
	bool checks_host;
	char **hosts; /* ends with NULL */
	char token[MAX_TOKEN_BYTES + 1];
};

/* It keeps nothing that points into CONFIG. */
struct access access_from(const struct config *config, const struct address *address);
void access_deinit(struct access *access);

/* Each takes a header's value, or NULL. */
bool access_allows_host(const struct access *access, const char *host);

/* The token may come as a bearer's, or as the password of any user. */
bool access_allows_credentials(const struct access *access, const char *authorization);
