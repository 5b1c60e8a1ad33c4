/* Preloaded into allocbpf, this makes epoll_ctl fail: for the descriptors whose name in /proc has
 * the word that REFUSE gives, or for every removal if that word is "removal". */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

int epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	char path[32], name[64] = "removal";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (operation != EPOLL_CTL_DEL && readlink(path, name, sizeof(name) - 1) < 0)
		return -1;
	if (!strstr(name, getenv("REFUSE") ?: "nothing"))
		return (int)syscall(SYS_epoll_ctl, epoll, operation, fd, event);
	errno = ENOSPC;
	return -1;
}
