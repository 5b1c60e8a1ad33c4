/* How the value of each option is read. */
#pragma once

#include "user/options/table.h"

option_setter set_flag, set_size, set_time, set_age, set_duration, set_count, add_pids, add_name,
	add_cgroup, set_sort, set_format, add_file, set_percent, set_overhead, set_top, set_sample,
	set_view, set_unwind, set_action, set_text, set_command, set_sample_rate,
	add_debug_directory, set_regex, add_group, always_so, refuse_kernel_memory, refuse_ebpf,
	set_period, set_keep_age, set_amount, set_address, add_host;

/* Which of CHOICES, which ends with NULL, VALUE is. */
struct error *option_choose(const struct option *option, const char *value,
			    const char *const *choices, int *choice);

struct error *option_add_name(const struct option *option, const char *value,
			      struct process_match *match);
