/* Dying before each step that acts on a target, from the first attach to the end of leaving.
 * Opening a gate takes root. */
#include "unit.h"

#include "user/gate/gates.h"
#include "user/process/code_map.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static long steps_to_live; /* 0 for any number */

static struct modules *modules; /* with the C library read already */

static void step(void)
{
	if (steps_to_live && !--steps_to_live)
		raise(SIGKILL);
}

/* These two take the place of the C library's. */
long ptrace(int request, pid_t thread, void *address, void *data)
{
	if (request != PTRACE_GETSIGINFO && request != PTRACE_GETREGS)
		step();
	return syscall(SYS_ptrace, request, thread, address, data);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	step();
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

static void must(struct error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", error->cause);
	_exit(1);
}

_Noreturn static void attach_and_leave(pid_t pid)
{
	const uint32_t image = 0;
	struct process process;
	struct gates *gates;
	struct gate_probe probe;
	struct code_map code = {
		.ranges.budget = &(struct budget){ .limit = SIZE_MAX },
		.modules = modules,
		.process = &process,
		.latest_image = &image,
	};

	must(process_open(&process, pid));
	must(gates_open(&process, &gates) ?: gates_lock(gates));
	code_map_read(&code, 0);
	for (size_t i = 0; i < code.seen_count; i++) {
		struct mapped_module mapped = { code.seen[i].module, 0 };

		if (strstr(mapped.module->raw_path, "/libc.so") &&
		    code_map_bias(&code, mapped.module, &mapped.bias))
			must(gates_install(gates, &mapped, 1, &mapped, &probe));
	}
	must(gates_start(gates, 4096) ?: gates_restore(gates));
	_exit(0);
}

/* Returns whether it died. */
static bool profile(pid_t target, long steps)
{
	pid_t profiler = fork();
	int status;

	if (!profiler) {
		steps_to_live = steps;
		attach_and_leave(target);
	}
	waitpid(profiler, &status, 0);
	assert_true(!status || status == SIGKILL);
	return status;
}

struct target {
	pid_t pid;
	int input, output;
};

static void expect_line(const struct target *target, const char *line)
{
	char said[16] = "";

	assert_true(read(target->output, said, sizeof(said) - 1) > 0);
	assert_string_equal(said, line);
}

static struct target start(const char *scene, const char *argument)
{
	SCOPED char *self = realpath("/proc/self/exe", NULL);
	SCOPED char *program = xasprintf("%s/../targets/gated", dirname(self));
	int in[2] = { 0 }, out[2] = { 0 };

	assert_false(pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC));

	struct target target = { fork(), in[1], out[0] };

	if (!target.pid) {
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		prctl(PR_SET_PTRACER, getppid());
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execl(program, program, scene, argument, NULL);
		_exit(1);
	}
	close(in[0]);
	close(out[1]);
	expect_line(&target, "ready\n");
	return target;
}

static void finish(const struct target *target)
{
	int status;

	close(target->input);
	expect_line(target, "done\n");
	close(target->output);
	waitpid(target->pid, &status, 0);
	assert_int_equal(status, 0);
}

/* The scene checks its own registers, signal mask and descriptors. */
static void die_at_each_step(const char *is_busy)
{
	const char *library = "/lib/x86_64-linux-gnu/libc.so.6";
	const struct allocator_choice choice = { 0 };
	long steps = 1;

	modules = modules_create(16, &choice);
	module_landmarks(modules_add(modules, open(library, O_RDONLY), -1, library));
	for (bool died = true; died; steps++) {
		struct target target = start("watchful", is_busy);

		died = profile(target.pid, steps);
		if (steps % 4 == 0)
			assert_false(profile(target.pid, 0));
		finish(&target);
	}
	modules_destroy(modules);
	assert_true(steps > 50);
}

static void a_thread_in_a_system_call(void **state)
{
	die_at_each_step("0");
}

static void a_running_thread(void **state)
{
	die_at_each_step("1");
}

RUN_TESTS(TEST(a_thread_in_a_system_call), TEST(a_running_thread))
