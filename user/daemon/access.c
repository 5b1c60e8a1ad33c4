#include "user/daemon/access.h"

#include <limits.h>
#include <resolv.h>
#include <string.h>

bool access_allows_host(const struct config *config, const char *host)
{
	const struct daemon_options *options = &config->options.daemon;
	char own_name[HOST_NAME_MAX + 1] = "";

	if (!host)
		return false;

	SCOPED char *name =
		xstrndup(host, *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":"));
	SCOPED char *with_port = xasprintf("%s:80", name);
	const char *port = host + strlen(name);
	struct address address;

	if (!*name || (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")])))
		return false;
	for (size_t i = 0; i < options->host_count; i++)
		if (!strcasecmp(options->hosts[i], name))
			return true;
	gethostname(own_name, sizeof(own_name) - 1);
	return !strcasecmp(own_name, name) ||
	       (address_parse(with_port, &address) && address_is_tcp(&address));
}

/* It takes as long wherever the first difference is. */
static bool is_token(const struct config *config, const char *offered)
{
	char padded[sizeof(config->token)] = "";
	volatile unsigned difference = strlen(offered) >= sizeof(padded);

	memcpy(padded, offered, strnlen(offered, sizeof(padded)));
	for (size_t i = 0; i < sizeof(padded); i++)
		difference |= padded[i] ^ config->token[i];
	return !difference;
}

/* NULL if it is of another scheme. */
static const char *credentials_of(const char *authorization, const char *scheme)
{
	size_t length = strlen(scheme);

	if (!authorization || strncasecmp(authorization, scheme, length) != 0)
		return NULL;
	return authorization + length + strspn(authorization + length, " ");
}

bool access_allows_credentials(const struct config *config, const char *authorization)
{
	const char *bearer = credentials_of(authorization, "Bearer ");
	const char *basic = credentials_of(authorization, "Basic ");
	char decoded[2 * MAX_TOKEN_BYTES] = "";

	if (!*config->token)
		return true;
	if (bearer)
		return is_token(config, bearer);
	return basic && b64_pton(basic, (unsigned char *)decoded, sizeof(decoded) - 1) > 0 &&
	       strchr(decoded, ':') && is_token(config, strchr(decoded, ':') + 1);
}
