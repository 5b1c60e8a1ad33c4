/* Prints the option table as the man page or a shell's completion needs it.
 * usage: describe man|bash|zsh */
#include "user/options/table.h"

#include <string.h>

/* What each shell offers for a value: the first row that fits an option counts. */
static const struct {
	const char *option, *value; /* either may be NULL, for any */
	const char *bash, *zsh;
} completions[] = {
	{ "pid", NULL, "pids", "_pids" },
	{ "user", NULL, "users", "_users" },
	{ "comm", NULL, "names", "_process_names -a" },
	{ "command", NULL, "commands", "_command_names -e" },
	{ "cgroup", NULL, "folders", "_files -/" },
	{ "listen", NULL, "nothing", "" },
	{ "obj", NULL, "files", "_files" },
	{ NULL, "DIR", "folders", "_files -/" },
	{ NULL, "FILE", "files", "_files" },
	{ NULL, "BASE", "files", "_files" },
};

static int completion_of(const struct option *option)
{
	for (size_t i = 0; i < ARRAY_SIZE(completions); i++)
		if (completions[i].option ? !strcmp(completions[i].option, option->name)
					  : !strcmp(completions[i].value, option->value))
			return (int)i;
	return -1;
}

static void print_choices(const struct option *option)
{
	if (!strcmp(option->name, "sort"))
		for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++)
			printf("%s%s", key ? " " : "", sort_keys[key].word);
	else if (!strcmp(option->name, "format"))
		for (const struct format *format = formats; format->name; format++)
			printf("%s%s", format > formats ? " " : "", format->name);
	else if (strchr(option->value, '|'))
		for (const char *at = option->value; *at; at++)
			putchar(*at == '|' ? ' ' : *at);
}

/* With a backslash before each of SPECIAL, and QUOTE in the place of an apostrophe. */
static void print_escaped(const char *text, const char *special, const char *quote)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs(quote, stdout);
		else
			printf(strchr(special, *text) ? "\\%c" : "%c", *text);
	}
}

static void print_roff(const char *text)
{
	print_escaped(text, "-", "\\(aq");
}

static void for_man(const struct option *option)
{
	bool optional = option->traits & VALUE_OPTIONAL;

	if (option->heading)
		printf(".SS %s\n", option->heading);
	puts(".TP");
	if (option->letter)
		printf("\\fB\\-%c\\fR, ", option->letter);
	fputs("\\fB\\-\\-", stdout);
	print_roff(option->name);
	fputs(optional ? "\\fR[=\\fI" : option->value ? " \\fI" : "", stdout);
	print_roff(option->value ?: "");
	puts(optional ? "\\fR]" : "\\fR");
	print_roff(option->help);
	putchar('\n');
}

static void for_bash(const struct option *option)
{
	int completion = option->value ? completion_of(option) : -1;

	printf("\t\t[--%s]='", option->name);
	if (completion >= 0)
		printf("<%s>", completions[completion].bash);
	else if (option->value && !(option->traits & VALUE_OPTIONAL))
		print_choices(option), putchar(' ');
	puts("'");
	if (option->letter)
		printf("\t\t[-%c]=--%s\n", option->letter, option->name);
}

static void print_zsh_spec(const struct option *option, bool is_long)
{
	const char *joint = !option->value		      ? ""
			    : option->traits & VALUE_OPTIONAL ? "=-"
			    : is_long			      ? "="
							      : "+";

	if (is_long)
		printf("\t'*--%s%s[", option->name, joint);
	else
		printf("\t'*-%c%s[", option->letter, joint);
	print_escaped(option->help, "[]:", "'\\''");
	putchar(']');
	if (option->value) {
		int completion = completion_of(option);

		printf("%s%s:", option->traits & VALUE_OPTIONAL ? "::" : ":", option->name);
		if (completion >= 0)
			fputs(completions[completion].zsh, stdout);
		else
			putchar('('), print_choices(option), putchar(')');
	}
	puts("'");
}

static void for_zsh(const struct option *option)
{
	print_zsh_spec(option, true);
	if (option->letter)
		print_zsh_spec(option, false);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*print)(const struct option *option);
	} readers[] = { { "man", for_man }, { "bash", for_bash }, { "zsh", for_zsh } };

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		if (argc != 2 || strcmp(argv[1], readers[i].name) != 0)
			continue;
		for (const struct option *option = option_table; option->name; option++)
			if (option->help)
				readers[i].print(option);
		return EXIT_SUCCESS;
	}
	fputs("usage: describe man|bash|zsh\n", stderr);
	return EXIT_FAILURE;
}
