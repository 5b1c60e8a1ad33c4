/* The descriptors that keep probes attached. Closing them, as exit does, leaves nothing behind.
 *
 * The kernel takes tens of milliseconds to close each, so each gets a thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct bpf_program;

struct links {
	int *fds;
	size_t count;
};

void links_add(struct links *links, int fd);

/* Attaches a tracepoint's program. If that fails, it closes LINKS, and errno tells why. */
bool links_attach_tracepoint(struct links *links, const struct bpf_program *program);

/* Moves all of FROM. */
void links_take(struct links *links, struct links *from);

/* Returns when the probes are gone. */
void links_close(struct links *links);

/* Returns at once. */
void links_abandon(struct links *links);
