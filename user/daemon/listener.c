#include "user/daemon/listener.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <errno.h>
#include <sys/stat.h>

#define BACKLOG 64
#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static bool is_abandoned(const struct address *address)
{
	SCOPED_FD int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	struct stat status;

	return !lstat(address->local.sun_path, &status) && S_ISSOCK(status.st_mode) &&
	       connect(fd, &address->any, address->length) && errno == ECONNREFUSED;
}

static bool bind_local(int fd, const struct address *address)
{
	const char *path = address->local.sun_path;
	SCOPED char *directory = xstrndup(path, path_name(path) - path);

	mkdir(directory, 0700);
	if (is_abandoned(address))
		unlink(path);

	mode_t mask = umask(0177);
	bool bound = !bind(fd, &address->any, address->length);

	umask(mask);
	return bound;
}

static bool bind_tcp(int fd, struct address *address)
{
	return !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	       !bind(fd, &address->any, address->length) &&
	       !getsockname(fd, &address->any, &address->length);
}

struct error *listener_open(struct listener *listener, const struct address *address)
{
	*listener = (struct listener){ -1, *address };
	if (address->any.sa_family == AF_UNSPEC)
		return NULL;

	SCOPED char *where = address_format(address);
	SCOPED_FD int fd = socket(address->any.sa_family, SOCKET_TYPE, 0);

	if (fd < 0 ||
	    !(address_is_tcp(address) ? bind_tcp(fd, &listener->address)
				      : bind_local(fd, address)) ||
	    listen(fd, BACKLOG))
		return error_from_errno(
			errno == EADDRINUSE
				? "Stop what has that address, or give another --listen."
				: "Give --listen an address of this machine, or none.",
			"cannot listen on %s", where);
	listener->fd = take_fd(&fd);
	return NULL;
}

void listener_close(struct listener *listener)
{
	if (listener->fd >= 0 && listener->address.any.sa_family == AF_UNIX)
		unlink(listener->address.local.sun_path);
	close_scoped(&listener->fd);
}
