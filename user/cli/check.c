#include "user/allocators/detect.h"
#include "user/base/text.h"
#include "user/capture/kernel.h"
#include "user/capture/prices.h"
#include "user/cli/commands.h"
#include "user/cli/setup.h"
#include "user/gate/gates.h"
#include "user/ingest/memory_plan.h"
#include "user/process/resident.h"
#include "user/runtimes/runtimes.h"

#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>

#define MAX_MODULES_CHECKED 4096
#define VERDICT_WIDTH 6
#define LIST_WIDTH (80 - VERDICT_WIDTH)

struct check {
	struct tracer_options options;
	struct capture *capture;
	bool failed;
};

static void print_line(const char *verdict, const char *text)
{
	SCOPED char *printable = text_printable(text);

	printf("%-*s%s\n", VERDICT_WIDTH, verdict, printable);
}

PRINTF_LIKE(1) static void good(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *text = xvasprintf(format, arguments);
	va_end(arguments);
	print_line("ok", text);
}

static void print_error(const char *verdict, struct error *error)
{
	print_line(verdict, error->cause);
	print_line("", error->remedy);
	error_destroy(error);
}

/* Takes a remedy and a cause, as error_new() does. A note never fails the check. */
#define print_note(...) print_error("note", error_new(__VA_ARGS__))

/* False, and the check has failed, if there is an error. */
static bool require(struct check *check, struct error *error, const char *what)
{
	if (!error) {
		if (what)
			good("%s", what);
		return true;
	}
	print_error("FAIL", error);
	check->failed = true;
	return false;
}

static void check_uprobes(struct check *check)
{
	struct prices prices = prices_measure(check->capture);

	if (prices.of[EXPENSE_TRAP] <= 0) {
		require(check,
			error_new("The kernel needs CONFIG_UPROBE_EVENTS; --view pages works "
				  "without.",
				  "uprobes cannot be placed"),
			NULL);
		return;
	}
	good("uprobes work, through %s; one costs about %.0f ns here",
	     capture_usual_backend(check->capture) == BACKEND_MULTI ? "uprobe_multi"
								    : "perf events",
	     prices.of[EXPENSE_TRAP]);
}

static void check_kernel(struct check *check)
{
	struct capture_options *options = &check->options.capture;
	struct utsname system;

	uname(&system);
	printf("Linux %s\n", system.release);
	options->sizes = plan_memory(options, check->options.max_memory, 1).maps;
	if (!require(check, kernel_check_btf(), "the kernel has BTF") ||
	    !require(check, kernel_check_privileges(), "allocbpf has the privileges to trace") ||
	    !require(check, capture_create(options, &check->capture),
		     "the BPF programs load, and their tracepoints attach"))
		return;
	if (options->heap)
		check_uprobes(check);
	if (!resident_can_scan())
		print_note("Linux 6.7 has a quicker way.",
			   "reports are slow on huge mappings that are partly resident");
}

static void check_allocator(const struct module *module, const struct allocator_probes *allocator)
{
	size_t stepped = 0;

	for (size_t i = 0; i < allocator->tuned.count; i++)
		stepped += allocator->tuned.all[i].shape.stepped;
	good("%s, in %s: %zu probes, %zu of them single-stepped", allocator->name,
	     module->name.path, allocator->tuned.count, stepped);
	if (allocator->unprobed)
		print_note("Its blocks count only if it gets them from another entry.",
			   "%s cannot be traced, as the places where it returns cannot be found",
			   allocator->unprobed);
	for (size_t i = 0; i < allocator->unknown.count; i++)
		print_note("The report is lossy if the program uses it.",
			   "%s seems to be an entry too, and cannot be traced",
			   allocator->unknown.all[i].name);
}

static bool has_lines(const struct check *check, const struct module *module)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct debug_files files = debug_files_open(module, &check->options.debug_sources);
	bool found = files.debug >= 0 || (elf && elf_file_section(elf, ".debug_info"));

	debug_files_close(&files);
	return found;
}

static void check_lines(const struct check *check, const struct code_map *code)
{
	SCOPED char *line = NULL;

	for (size_t i = 0; i < code->seen_count; i++) {
		const struct module *module = code->seen[i].module;
		const char *name = path_name(module->name.path);

		if (has_lines(check, module))
			continue;
		if (!line) {
			print_line("note",
				   "these files have no lines, and only the names that they keep:");
		} else if (strlen(line) + strlen(name) + 1 > LIST_WIDTH) {
			print_line("", line);
			*line = '\0';
		}
		line = reconcat(line, line && *line ? line : " ", " ", name, NULL);
	}
	if (!line)
		return;
	print_line("", line);
	print_line("", "Install debug packages, or trace with --debug-dir or --debuginfod.");
}

/* Returns whether there is an allocator. */
static bool check_allocators(const struct code_map *code)
{
	bool has_allocator = false;

	for (size_t i = 0; i < code->seen_count; i++) {
		struct module *module = code->seen[i].module;
		const struct allocator_probes *allocator = module_allocator(module);

		if (allocator->name)
			check_allocator(module, allocator);
		if (allocator->is_inlined)
			print_note("The pages view shows its memory.",
				   "the allocator in %s is inlined, and cannot be traced",
				   module->name.path);
		has_allocator |= allocator->name != NULL;
	}
	if (!has_allocator)
		print_note("Name a custom one with -O and -S. The pages view needs none.",
			   "no allocator was found");
	return has_allocator;
}

static void check_runtimes(struct code_map *code)
{
	struct runtimes runtimes = { .code = code };

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		const struct runtime_kind *kind = &runtime_kinds[id];
		SCOPED char *remedy =
			xasprintf("%s frames need %s.", kind->language, kind->tested_versions);

		if (runtimes_prepare(&runtimes, id))
			good("its %s's frames can be read", kind->name);
		else if (runtimes.missing[id])
			print_note(remedy, "its %s does not export %s", kind->name,
				   runtimes.missing[id]);
	}
	runtimes_deinit(&runtimes);
}

static struct error *vet_gates(struct gates *gates, const struct code_map *code)
{
	SCOPED struct mapped_module *mapped = NEW_ARRAY(struct mapped_module, code->seen_count);
	size_t count = 0;

	for (size_t i = 0; i < code->seen_count; i++) {
		mapped[count].module = code->seen[i].module;
		count += code_map_bias(code, mapped[count].module, &mapped[count].bias);
	}
	return gates_vet(gates, mapped, count);
}

static void report_old_gate(const struct gates *gates, pid_t pid)
{
	if (gates_are_in_use(gates))
		print_error("note", error_remedy(error_new("", "a gate was left in place by an "
							       "earlier --fast; it does no harm"),
						 "Take it out with `allocbpf restore -p %d`. The "
						 "next --fast takes it over.",
						 pid));
	else if (gates_exist(gates))
		good("an earlier gate is mapped, and nothing leads to it");
}

/* The other modes work without, so this never fails the check. */
static void check_gate(const struct code_map *code)
{
	struct gates *gates = NULL;
	struct error *error = gates_open(code->process, &gates) ?: gates_lock(gates);

	if (!error) {
		report_old_gate(gates, code->process->pid);
		error = vet_gates(gates, code);
	}
	gates_close(gates);
	if (!error) {
		good("--fast can be used");
		return;
	}

	SCOPED char *cause = error->cause;

	error->cause = xasprintf("--fast cannot be used: %s", cause);
	print_error("note", error);
}

static void check_process(struct check *check, pid_t pid)
{
	struct process process;
	struct process_status status;

	printf("\npid %d\n", pid);
	if (!require(check, process_open(&process, pid), NULL))
		return;
	process_read_status(&process, &status);
	good("%s is running%s", status.name,
	     status.own_pid == process.pid ? "" : ", in a container");

	const uint32_t image = 0;
	struct code_map code = {
		.ranges.budget = &(struct budget){ .limit = SIZE_MAX },
		.modules = modules_create(MAX_MODULES_CHECKED, &check->options.allocators),
		.process = &process,
		.latest_image = &image,
	};

	code_map_read(&code, 0);
	if (check_allocators(&code) && check->options.capture.heap)
		check_gate(&code);
	check_runtimes(&code);
	check_lines(check, &code);
	code_map_deinit(&code);
	modules_destroy(code.modules);
	process_close(&process);
}

int check_run(const struct options *options)
{
	struct check check = { .options = tracer_options_from(options) };

	check_kernel(&check);
	for (size_t i = 0; i < options->pid_count; i++)
		check_process(&check, options->pids[i]);
	capture_destroy(check.capture);
	return check.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
