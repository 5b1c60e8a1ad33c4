#include "user/capture/pause_programs.h"

#include "bpf/abi/pause.h"
#include "user/base/clock.h"
#include "user/base/memory.h"

#include "pause.skel.h"

#include <bpf/bpf.h>
#include <malloc.h>

/* NULL if they cannot be loaded. */
static struct pause_skeleton *programs(void)
{
	static struct pause_skeleton *loaded;
	static int failure;

	if (!loaded && !failure) {
		loaded = pause_skeleton__open_and_load();
		failure = loaded ? 0 : errno;
		malloc_trim(0); /* libbpf has read all of the kernel's BTF */
	}
	if (!loaded)
		errno = failure;
	return loaded;
}

/* Runs an iterator for one thread, and reads what it writes. */
static bool ask(const struct bpf_program *program, pid_t thread, void *answer, size_t size)
{
	union bpf_iter_link_info only;

	memset(&only, 0, sizeof(only));
	only.task.tid = thread;

	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &only,
		    .iter_info_len = sizeof(only));
	SCOPED_FD int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);
	SCOPED_FD int output = link < 0 ? -1 : bpf_iter_create(link);

	if (output < 0)
		return false;
	errno = ENODATA;
	return read(output, answer, size) == (ssize_t)size;
}

static bool read_facts(pid_t thread, struct thread_facts *facts)
{
	return programs() && ask(programs()->progs.read_facts, thread, facts, sizeof(*facts));
}

/* A wait that is counted in jiffies began somewhere within one, so one more is added. */
bool sleep_timer_read(pid_t thread, struct sleep_timer *timer)
{
	struct thread_facts facts;
	struct timespec tick;

	if (!read_facts(thread, &facts) || !facts.deadline ||
	    clock_getres(CLOCK_MONOTONIC_COARSE, &tick))
		return false;
	timer->due = timer->setting = facts.deadline;
	if (facts.jiffies)
		timer->due = facts.time + (facts.deadline + 1 - facts.jiffies) * tick.tv_nsec;
	return true;
}

long seccomp_filter_read(pid_t thread, long index, struct sock_filter *steps)
{
	struct pause_skeleton *skeleton = programs();
	uint64_t length;

	if (!skeleton)
		return -1;
	skeleton->bss->filter_index = index;
	if (!ask(skeleton->progs.read_filter, thread, &length, sizeof(length)))
		return -1;
	memcpy(steps, skeleton->bss->filter_steps, length * sizeof(*steps));
	errno = ENOENT;
	return length ? (long)length : -1;
}

static int signals_fd(void)
{
	return bpf_map__fd(programs()->maps.stop_signals);
}

/* A pause that was killed may have left orders behind. */
bool stop_signals_attach(struct links *links)
{
	if (links->count || !programs())
		return links->count;
	for (uint32_t ticket; !bpf_map_get_next_key(signals_fd(), NULL, &ticket);)
		stop_signal_cancel(ticket);
	return links_attach_tracepoint(links, programs()->progs.stop_after_call) &&
	       links_attach_tracepoint(links, programs()->progs.stop_at_tick);
}

uint32_t stop_signal_order(pid_t thread, int signal)
{
	struct thread_facts facts;

	if (!read_facts(thread, &facts) ||
	    bpf_map_update_elem(signals_fd(), &facts.kernel_id, &signal, BPF_ANY))
		return 0;
	return facts.kernel_id;
}

bool stop_signal_cancel(uint32_t ticket)
{
	return !bpf_map_delete_elem(signals_fd(), &ticket);
}
