#include "user/base/messages.h"
#include "user/cli/commands.h"

#include <fcntl.h>

/* Otherwise a map or a target's file could take the place of a standard stream. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
}

static int act(const struct options *options)
{
	switch (options->action) {
	case ACTION_CHECK:
		return check_run(options);
	case ACTION_RESTORE:
		return restore_run(options);
	case ACTION_DAEMON:
		return daemon_run(options);
	case ACTION_REPORT:
		return report_run(options);
	case ACTION_HELP:
		options_print_help(stdout);
		return EXIT_SUCCESS;
	case ACTION_VERSION:
		puts("allocbpf " ALLOCBPF_VERSION);
		return EXIT_SUCCESS;
	case ACTION_SHORT_USAGE:
		options_print_short_usage(stderr);
		return EXIT_USAGE;
	default:
		return trace_run(options);
	}
}

int main(int argc, char **argv)
{
	struct options options;

	xmalloc_set_program_name("allocbpf");
	fill_standard_streams();

	struct error *error = options_parse(&options, argc, argv);
	int status = error ? message_fail(error) : act(&options);

	options_deinit(&options);
	return status;
}
