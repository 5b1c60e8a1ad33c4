#include "user/base/messages.h"
#include "user/cli/commands.h"
#include "user/gate/gates.h"

static struct error *restore_process(pid_t pid)
{
	struct process process;
	struct gates *gates = NULL;
	struct error *error = process_open(&process, pid);

	if (error)
		return error;
	error = gates_open(&process, &gates) ?: gates_lock(gates);

	bool in_use = !error && gates_are_in_use(gates);

	error = error ?: gates_restore(gates);
	if (!error)
		printf("pid %d: %s\n", process.pid,
		       in_use ? "the gate is out, and the allocator's code is restored"
			      : "no gate is in place");
	gates_close(gates);
	process_close(&process);
	return error;
}

int restore_run(const struct options *options)
{
	int status = EXIT_SUCCESS;

	for (size_t i = 0; i < options->pid_count; i++)
		status = message_fail(restore_process(options->pids[i])) ?: status;
	return status;
}
