#include "user/guard/realtime.h"

#include "user/base/memory.h"
#include "user/capture/ring.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#define STACK_BYTES (128 * KIB)
#define MAX_CPUS 8192

struct cpus {
	cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

size_t realtime_list_cpus(int **cpus)
{
	struct cpus allowed;
	size_t count = 0;

	/* The kernel narrows this down to the CPUs that our cgroup has. */
	memset(&allowed, 0xff, sizeof(allowed));
	sched_setaffinity(0, sizeof(allowed), allowed.sets);
	*cpus = NULL;
	if (sched_getaffinity(0, sizeof(allowed), allowed.sets))
		return 0;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed.sets))
			*APPEND(*cpus, count) = cpu;
	return count;
}

struct error *realtime_start(void *(*run)(void *), void *context, int cpu, enum priority priority)
{
	struct cpus only = { 0 };
	pthread_attr_t attributes;
	pthread_t thread;
	int niceness = getpriority(PRIO_PROCESS, gettid());

	CPU_SET_S(cpu, sizeof(only), only.sets);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setaffinity_np(&attributes, sizeof(only), only.sets);
	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN); /* for the new thread to inherit */

	int number = pthread_create(&thread, &attributes, run, context);

	setpriority(PRIO_PROCESS, gettid(), niceness);
	pthread_attr_destroy(&attributes);
	errno = number;
	if (number)
		return error_from_errno("Raise the limit on processes (ulimit -u).",
					"cannot start the guard's threads");
	pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){ (int)priority });
	return NULL;
}

struct error *realtime_listen(int epoll, int fd)
{
	if (!epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
		       &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return NULL;
	return error_from_errno(EPOLL_REMEDY, "cannot wake the guard with epoll");
}
