/* The reader of the ring buffer through which BPF sends its records. One thread reads it.
 *
 * Records come out in the order in which their writers reserved room. libbpf's reader maps the data
 * twice, which top shows as twice the memory. This one maps it once, plus the overlap of one
 * record, and under load it is woken only as the ring fills, and not for each record. */
#pragma once

#include "bpf/abi/state.h"
#include "user/base/error.h"

#include <stddef.h>
#include <stdint.h>

/* What to do when epoll refuses a descriptor. */
#define EPOLL_REMEDY "Raise fs.epoll.max_user_watches, or the limit on open files (ulimit -n)."

struct ring;

struct ring_record {
	const struct record_head *head;
	size_t size;
};

struct error *ring_open(int map_fd, size_t size, volatile struct reader_state *reader,
			struct ring **ring);
void ring_close(struct ring *ring);

/* The position that the writers have got to. Positions count bytes, and never wrap. */
uint64_t ring_end(const struct ring *ring);

/* Whether all records before POSITION have been taken. */
bool ring_has_passed(const struct ring *ring, uint64_t position);

/* Puts up to ROOM finished records from before the position END in RECORDS, and returns how many.
 * They stay valid until the next call. */
size_t ring_take(struct ring *ring, uint64_t end, struct ring_record *records, size_t room);

/* Returns after a moment, or sooner if the ring is filling up or a record is urgent. If IDLE, it
 * waits for any record at all. */
void ring_wait(struct ring *ring, bool idle);

/* Ends a ring_wait(), from any thread. */
void ring_interrupt(struct ring *ring);
