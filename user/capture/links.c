#include "user/capture/links.h"

#include "user/base/memory.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>

#define CLOSER_STACK_BYTES (64 * KIB)
#define MAX_CLOSERS 128

bool links_add(struct links *links, int fd)
{
	if (fd >= 0)
		*APPEND(links->fds, links->count) = fd;
	return fd >= 0;
}

bool links_attach_tracepoint(struct links *links, const struct bpf_program *program)
{
	int link = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));

	if (links_add(links, link))
		return true;
	links_close(links);
	errno = -link;
	return false;
}

void links_take(struct links *links, struct links *from)
{
	for (size_t i = 0; i < from->count; i++)
		links_add(links, from->fds[i]);
	free(from->fds);
	*from = (struct links){ 0 };
}

static void *close_one(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

/* False if there was no thread to be had, and the work is done. */
static bool start(pthread_t *thread, void *(*work)(void *), void *argument)
{
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, CLOSER_STACK_BYTES);

	bool started = !pthread_create(thread, &small, work, argument);

	pthread_attr_destroy(&small);
	if (!started)
		work(argument);
	return started;
}

void links_close(struct links *links)
{
	while (links->count) {
		pthread_t closers[MAX_CLOSERS];
		size_t running = 0;

		while (links->count && running < MAX_CLOSERS)
			running += start(&closers[running], close_one,
					 (void *)(intptr_t)links->fds[--links->count]);
		while (running)
			pthread_join(closers[--running], NULL);
	}
	free(links->fds);
	links->fds = NULL;
}

static void *close_all(void *links)
{
	links_close(links);
	free(links);
	return NULL;
}

void links_abandon(struct links *links)
{
	if (!links->count)
		return;

	struct links *moved = NEW(struct links);
	pthread_t thread;

	links_take(moved, links);
	if (start(&thread, close_all, moved))
		pthread_detach(thread);
}
