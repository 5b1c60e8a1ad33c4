#include "user/options/table.h"

#define HELP_COLUMN 34

static const char usage[] = "usage: allocbpf -p PID[,PID...] [OPTION...] [INTERVAL [COUNT]]\n"
			    "       allocbpf [OPTION...] -- COMMAND [ARG...]\n"
			    "       allocbpf --all | --comm NAME | --cgroup PATH [OPTION...]\n"
			    "       allocbpf report [OPTION...] FILE\n"
			    "       allocbpf daemon [--config FILE] [OPTION...]\n"
			    "       allocbpf check [-p PID]\n"
			    "       allocbpf restore -p PID\n";

void options_print_short_usage(FILE *stream)
{
	fprintf(stream, "%sName a process or a command to trace. See allocbpf --help.\n", usage);
}

static void print_option(FILE *stream, const struct option *option)
{
	if (option->heading)
		fprintf(stream, "\n%s:\n", option->heading);

	int column = option->letter ? fprintf(stream, "  -%c, ", option->letter)
				    : fprintf(stream, "      ");

	column += fprintf(stream, option->traits & VALUE_OPTIONAL ? "--%s[=%s]" : "--%s %s",
			  option->name, option->value ?: "");
	fprintf(stream, "%*s%s\n", MAX(HELP_COLUMN - column, 1), "", option->help);
}

void options_print_help(FILE *stream)
{
	fprintf(stream,
		"%s\nShows which stacks hold the memory of a process. Needs root.\n"
		"report reads a saved profile, and needs no root. check tells what works on this "
		"kernel\n"
		"and target. restore takes out a gate that a killed --fast left behind.\n"
		"daemon watches every process, and traces the heap of those that grow.\n",
		usage);
	for (const struct option *option = option_table; option->name; option++)
		if (option->help)
			print_option(stream, option);
	fputs("\nSIZE is like 4096, 64K or 1.5G. TIME is like 500ms, 5s, 2m or 1h.\n"
	      "FILE ends in .allocbpf (a saved profile), .txt, .json, .folded, .pb.gz, .massif or "
	      ".html.\n"
	      "Ctrl-C gives a final report, and SIGUSR1 one now.\n"
	      "\nExamples:\n"
	      "  sudo allocbpf -p 4121                  a report every 5 seconds\n"
	      "  sudo allocbpf -p 4121 --view pages     a first look, at next to no cost\n"
	      "  sudo allocbpf -i 0 -- make             a command and its children, from the "
	      "start\n"
	      "  sudo allocbpf -p 4121 -d 1m -i 0 -o 10s\n"
	      "                                         what lived over 10 seconds of a minute\n",
	      stream);
}
