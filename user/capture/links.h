/* A set of BPF links: the descriptors that keep probes and tracepoints attached.
 *
 * A probe exists only while its link is open, so even a killed allocbpf leaves none behind. The
 * kernel takes tens of milliseconds to close each link, so they are closed side by side, each on a
 * thread of its own. A set starts as zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct bpf_program;

struct links {
	int *fds;
	size_t count;
};

/* FD is what an attempt to create a link returned. False if that failed. */
bool links_add(struct links *links, int fd);

/* Attaches a tracepoint's program. If that fails, it closes LINKS, and errno tells why. */
bool links_attach_tracepoint(struct links *links, const struct bpf_program *program);

/* Moves all the links in FROM to LINKS. */
void links_take(struct links *links, struct links *from);

/* Closes all the links, and returns when the probes are gone. */
void links_close(struct links *links);

/* Closes all the links in the background, and returns at once. */
void links_abandon(struct links *links);
