/* What a row of the option table holds, and the setters that rows name.
 *
 * A setter takes the text that the user gave for an option, checks it, and stores it in struct
 * options. For a bad value it returns a usage error that names the option and says what to write. A
 * setter may keep a pointer to the text, so that must outlive the options. */
#pragma once

#include "user/options/options.h"

struct option;

typedef struct error *option_setter(struct options *options, const struct option *option,
				    const char *value);

/* The FOR_ flags say which commands accept an option. */
enum option_traits {
	FOR_TRACE = 1 << ACTION_TRACE,
	FOR_REPORT = 1 << ACTION_REPORT,
	FOR_CHECK = 1 << ACTION_CHECK,
	FOR_RESTORE = 1 << ACTION_RESTORE,
	FOR_DAEMON = 1 << ACTION_DAEMON, /* as a flag, and as a key of its configuration */
	FOR_ALL = (1 << ACTION_HELP) - 1,
	/* The option affects only the heap view, so it means nothing with --view pages. */
	OF_HEAP = 1 << 8,
	/* The value may be left out, so one that is given must be attached with =. */
	VALUE_OPTIONAL = 1 << 9,
	NOT_A_KEY = 1 << 10,	   /* the option cannot be set in the daemon's configuration file */
	IN_MILLISECONDS = 1 << 11, /* the unit of a bare number, in place of seconds */
};

/* The least that a size or a time may be, and what the message says of one that is less. */
struct minimum {
	uint64_t value;
	const char *what, *remedy;
};

struct option {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* the value's name in the help; NULL if the option takes no value */
	option_setter *set;
	/* The offset in struct options to store at, for setters that serve several options. */
	size_t field;
	uint64_t traits; /* enum option_traits */
	/* NULL keeps the option out of the help. */
	const char *help;
	const char *heading; /* if set, the option begins a group with this heading in the help */
	const struct minimum *minimum; /* or NULL */
};

option_setter set_flag, set_size, set_time, set_count, add_pids, add_name, add_cgroup, set_sort,
	set_format, add_file, set_percent, set_overhead, set_top, set_sample, set_view, set_unwind,
	set_action, set_text, set_command, set_sample_rate, add_debug_directory, set_regex,
	add_group, always_so, refuse_kernel_memory, refuse_ebpf, set_address, add_host;

/* Sets *CHOICE to the index of VALUE in CHOICES, a list that ends with NULL. Returns a usage error
 * if VALUE is not in the list. */
struct error *option_choose(const struct option *option, const char *value,
			    const char *const *choices, int *choice);

struct error *option_add_name(const struct option *option, const char *value,
			      struct process_match *match);
