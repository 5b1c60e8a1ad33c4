/* Runs a command under a seccomp filter that denies it perf events. */
#include "filter.h"

#include <errno.h>

int main(int argc, char **argv)
{
	filter_call(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES);
	execv(argv[1], argv + 1);
	return 127;
}
