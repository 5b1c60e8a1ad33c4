/* The address at which the daemon serves HTTP: a Unix socket, a TCP address, or none. This parses
 * and prints it, and tells whether other machines could reach it. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

struct address {
	union {
		struct sockaddr any; /* has the family AF_UNSPEC for "none" */
		struct sockaddr_un local;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t length;
};

/* Parses "unix:PATH", "none", or "HOST:PORT". HOST is a numeric address, "localhost", or empty for
 * all of the machine's addresses. No name is looked up, as what it stands for could change. */
bool address_parse(const char *text, struct address *address);

/* Returns ADDRESS as text that address_parse() accepts. The caller frees it. */
char *address_format(const struct address *address);

bool address_is_tcp(const struct address *address);

/* Whether another machine could connect to ADDRESS. */
bool address_is_exposed(const struct address *address);
