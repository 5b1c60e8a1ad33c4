#include "user/capture/cpu_clock.h"

#include "user/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

/* In nanoseconds. Under probes few samples are the program's own, so they must be many; and a prime
 * keeps them out of step with its timers. */
#define SAMPLE_PERIOD 250007

struct error *cpu_clock_attach(int program, struct links *links)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(clock),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SAMPLE_PERIOD,
		.exclude_idle = true,
	};

	for (int cpu = 0; cpu < get_nprocs_conf(); cpu++) {
		/* The link holds on to the event. */
		SCOPED_FD int event = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1,
						   PERF_FLAG_FD_CLOEXEC);

		if (event < 0 && errno == ENODEV)
			continue; /* it is offline */
		if (event < 0 ||
		    !links_add(links, bpf_link_create(program, event, BPF_PERF_EVENT, NULL)))
			return error_from_errno("The kernel needs CONFIG_PERF_EVENTS; leave out "
						"--time.",
						"cannot sample the clock of CPU %d", cpu);
	}
	return NULL;
}
