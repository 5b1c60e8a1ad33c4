#include "user/options/address.h"

#include "user/base/memory.h"
#include "user/base/units.h"

#include <arpa/inet.h>
#include <string.h>

#define LOCAL_PREFIX "unix:"

static bool parse_local(const char *path, struct address *address)
{
	address->local.sun_family = AF_UNIX;
	address->length = sizeof(address->local);
	return *path && snprintf(address->local.sun_path, sizeof(address->local.sun_path), "%s",
				 path) < (int)sizeof(address->local.sun_path);
}

static bool parse_tcp(char *host, uint16_t port, struct address *address)
{
	size_t length = strlen(host);

	if (*host == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 = (struct sockaddr_in6){ AF_INET6, .sin6_port = htons(port) };
		address->length = sizeof(address->v6);
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){ AF_INET, .sin_port = htons(port) };
	address->length = sizeof(address->v4);
	return !length || inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
				    &address->v4.sin_addr) == 1;
}

bool address_parse(const char *text, struct address *address)
{
	const char *colon = strrchr(text, ':');
	uint64_t port;

	memset(address, 0, sizeof(*address));
	if (!strcasecmp(text, "none"))
		return true;
	if (!strncasecmp(text, LOCAL_PREFIX, strlen(LOCAL_PREFIX)))
		return parse_local(text + strlen(LOCAL_PREFIX), address);
	if (!colon || !parse_count(colon + 1, &port) || port > UINT16_MAX)
		return false;

	SCOPED char *host = xstrndup(text, colon - text);

	return parse_tcp(host, port, address);
}

char *address_format(const struct address *address)
{
	char host[INET6_ADDRSTRLEN];

	switch (address->any.sa_family) {
	case AF_UNIX:
		return xasprintf(LOCAL_PREFIX "%s", address->local.sun_path);
	case AF_INET:
		return xasprintf("%s:%u",
				 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
				 ntohs(address->v4.sin_port));
	case AF_INET6:
		return xasprintf("[%s]:%u",
				 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
				 ntohs(address->v6.sin6_port));
	default:
		return xstrdup("none");
	}
}

bool address_is_tcp(const struct address *address)
{
	return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

bool address_is_exposed(const struct address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
	return address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}
