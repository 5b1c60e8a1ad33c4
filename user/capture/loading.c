#include "user/capture/loading.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#define OLDEST_LINUX "6.1"
#define LOG_MARK "LOAD LOG --" /* ends the lines that libbpf puts around the verifier's log */

/* The end of the verifier's last log; or NULL. libbpf's callback has no context to keep it in. */
static _Thread_local char *refusal;

/* Like the callback, this is for the whole process. */
static bool is_verbose;

/* The last lines have the instruction and the reason. Only statistics come after them. */
static void keep_refusal(char *message)
{
	const char *lines[2] = { 0 };

	for (char *line; (line = strsep(&message, "\n"));)
		if (*line && !strstr(line, LOG_MARK) && !starts_with(line, "processed ") &&
		    !starts_with(line, "verification time") && !starts_with(line, "stack depth")) {
			lines[0] = lines[1];
			lines[1] = line;
		}
	free(refusal);
	refusal =
		lines[1] ? xasprintf("%.80s%s%s", lines[0] ?: "", lines[0] ? " ... " : "", lines[1])
			 : NULL;
}

__attribute__((format(printf, 2, 0))) static int on_message(enum libbpf_print_level level,
							    const char *format, va_list arguments)
{
	if (level == LIBBPF_WARN && strstr(format, LOG_MARK)) {
		va_list copy;

		va_copy(copy, arguments);
		SCOPED char *message = xvasprintf(format, copy);
		va_end(copy);
		keep_refusal(message);
	}
	return is_verbose ? vfprintf(stderr, format, arguments) : 0;
}

void loading_listen(bool verbose)
{
	is_verbose = verbose;
	libbpf_set_print(on_message);
}

/* In this mode the verifier refuses every program that reads the kernel's memory. */
static bool is_locked_down(void)
{
	SCOPED_FILE FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char modes[64];

	return file && fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");
}

struct error *loading_error(const char *what)
{
	SCOPED char *log = refusal;
	struct error *error = error_from_errno("", "cannot load %s", what);
	struct utsname system = { 0 };

	refusal = NULL;
	uname(&system);
	if (strverscmp(system.release, OLDEST_LINUX) < 0)
		return error_remedy(error,
				    "allocbpf needs Linux " OLDEST_LINUX " or later; this is %s.",
				    system.release);
	if (is_locked_down())
		return error_remedy(error,
				    "The kernel is locked down: boot it with lockdown=integrity.");
	if (log) {
		error_destroy(error);
		return error_new("This is a bug in allocbpf, or in the clang that built it: please "
				 "report it, with the output of --verbose.",
				 "cannot load %s: the verifier says: %s", what, log);
	}
	return error_remedy(
		error, "%s; --verbose shows more.",
		error->number == ENOMEM ? "Lower --max-memory"
		: error->number == EPERM || error->number == EACCES
			? "Let seccomp and security modules allow bpf(); in a container, use "
			  "--privileged"
			: "The kernel needs CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS");
}
