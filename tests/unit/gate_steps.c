/* Dying before each step that acts on a target, from the first attach to the end of leaving.
 * Opening a gate takes root. */
#include "unit.h"

#include "tests/targets/steps.h"
#include "user/allocators/detect.h"
#include "user/gate/gates.h"
#include "user/remote/code_map.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct modules *modules; /* with the C library read already */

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

/* Returns whether it died, once its supervisor has ended too. With a STEP of 0 it does not. */
static bool profile(pid_t target, long step, bool with_supervisor)
{
	int lifeline[2] = { 0 }, status;

	assert_false(pipe(lifeline));

	pid_t profiler = fork();

	if (!profiler) {
		die_before_step(step, with_supervisor);
		attach_and_leave(target);
	}
	close(lifeline[1]);
	assert_int_equal(read(lifeline[0], &status, 1), 0);
	close(lifeline[0]);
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

static struct target start(const char *way)
{
	SCOPED char *self = realpath("/proc/self/exe", NULL);
	SCOPED char *program = xasprintf("%s/../targets/watchful", dirname(self));
	int in[2] = { 0 }, out[2] = { 0 };

	assert_false(pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC));

	struct target target = { fork(), in[1], out[0] };

	if (!target.pid) {
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		prctl(PR_SET_PTRACER, getppid());
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execl(program, program, way, NULL);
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

/* The target checks its own registers, signal mask and descriptors. */
static void die_at_each_step(const char *way, bool with_supervisor)
{
	const char *library = "/lib/x86_64-linux-gnu/libc.so.6";
	const struct allocator_choice choice = { 0 };
	long steps = 1;

	modules = modules_create(16, &choice);
	module_allocator(modules_add(modules, open(library, O_RDONLY), -1, library));
	for (bool died = true; died; steps++) {
		struct target target = start(way);

		died = profile(target.pid, steps, with_supervisor);
		if (steps % 4 == 0)
			assert_false(profile(target.pid, 0, false));
		finish(&target);
	}
	modules_destroy(modules);
	assert_true(steps > 50);
}

static void a_thread_in_a_system_call(void **state)
{
	die_at_each_step("poll", true);
}

static void a_running_thread(void **state)
{
	die_at_each_step("registers", true);
}

static void a_thread_in_a_restartable_sequence(void **state)
{
	die_at_each_step("sequence", true);
}

/* The kernel would let it return EINTR, so this takes the supervisor. */
static void a_thread_in_a_call_that_a_stop_interrupts(void **state)
{
	die_at_each_step("epoll", false);
}

RUN_TESTS(TEST(a_thread_in_a_system_call), TEST(a_running_thread),
	  TEST(a_thread_in_a_restartable_sequence), TEST(a_thread_in_a_call_that_a_stop_interrupts))
