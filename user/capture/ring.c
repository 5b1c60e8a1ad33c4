#include "user/capture/ring.h"

#include "user/base/memory.h"

#include <linux/bpf.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define OVERLAP (12 * KIB) /* of the ring's start, mapped again after its end */
#define POLL_MILLISECONDS 10
/* A writer can miss the moment that the reader goes idle, so even that wait has an end. */
#define IDLE_MILLISECONDS 250

_Static_assert(sizeof(struct record_with_stack) + BPF_RINGBUF_HDR_SZ <= OVERLAP, "overlap");
_Static_assert(sizeof(struct payload_record) + BPF_RINGBUF_HDR_SZ <= OVERLAP, "overlap");

struct ring {
	_Atomic uint64_t *consumed; /* as the kernel knows it */
	_Atomic uint64_t *produced; /* on the page before the data */
	const char *data;
	size_t size;
	uint64_t position;
	volatile struct reader_state *reader;
	int epoll, interruption;
};

static size_t mapped_bytes(const struct ring *ring)
{
	return page_bytes() + ring->size + OVERLAP;
}

/* Edge-triggered, or the wait would end whenever the ring holds anything. */
static struct error *watch(const struct ring *ring, int fd)
{
	if (!epoll_ctl(ring->epoll, EPOLL_CTL_ADD, fd,
		       &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return NULL;
	return error_from_errno(EPOLL_REMEDY, "cannot watch the ring buffer with epoll");
}

struct error *ring_open(int map_fd, size_t size, volatile struct reader_state *reader,
			struct ring **out)
{
	struct ring *ring = NEW(struct ring);

	ring->size = size;
	ring->reader = reader;
	ring->consumed = mmap(NULL, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	ring->produced =
		mmap(NULL, mapped_bytes(ring), PROT_READ, MAP_SHARED, map_fd, (off_t)page_bytes());
	ring->data = (const char *)ring->produced + page_bytes();
	ring->epoll = epoll_create1(EPOLL_CLOEXEC);
	ring->interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	struct error *error =
		ring->consumed == MAP_FAILED || ring->produced == MAP_FAILED
			? error_from_errno("Lower --max-memory.", "cannot open the ring buffer")
			: watch(ring, map_fd) ?: watch(ring, ring->interruption);

	if (error)
		ring_close(ring);
	else
		*out = ring;
	return error;
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	munmap((void *)ring->consumed, page_bytes());
	munmap((void *)ring->produced, mapped_bytes(ring));
	close_scoped(&ring->epoll);
	close_scoped(&ring->interruption);
	free(ring);
}

uint64_t ring_end(const struct ring *ring)
{
	return atomic_load(ring->produced);
}

bool ring_has_passed(const struct ring *ring, uint64_t position)
{
	return ring->position >= position;
}

/* Every writer reads this cache line at every event, so it is written seldom. */
static void give_back(struct ring *ring, size_t at_least)
{
	if (ring->position - atomic_load_explicit(ring->consumed, memory_order_relaxed) >= at_least)
		atomic_store_explicit(ring->consumed, ring->position, memory_order_release);
}

size_t ring_take(struct ring *ring, uint64_t end, struct ring_record *records, size_t room)
{
	size_t count = 0;

	give_back(ring, 64 * KIB);
	while (count < room && ring->position < end) {
		const char *at = ring->data + (ring->position & (ring->size - 1));
		uint32_t header =
			atomic_load_explicit((_Atomic uint32_t *)at, memory_order_acquire);
		uint32_t size = header & ~BPF_RINGBUF_DISCARD_BIT;

		if (header & BPF_RINGBUF_BUSY_BIT)
			break;
		if (header == size)
			records[count++] = (struct ring_record){
				(const struct record_head *)(at + BPF_RINGBUF_HDR_SZ), size
			};
		ring->position += roundup(BPF_RINGBUF_HDR_SZ + size, 8);
	}
	return count;
}

void ring_wait(struct ring *ring, bool idle)
{
	struct epoll_event events[2];

	give_back(ring, 1);
	ring->reader->wake_above = idle ? 0 : ring->size / 16;
	atomic_thread_fence(memory_order_seq_cst);
	idle &= ring_has_passed(ring, ring_end(ring));
	epoll_wait(ring->epoll, events, ARRAY_SIZE(events),
		   idle ? IDLE_MILLISECONDS : POLL_MILLISECONDS);
	ring->reader->wake_above = READER_AWAKE;
}

void ring_interrupt(struct ring *ring)
{
	eventfd_write(ring->interruption, 1);
}
