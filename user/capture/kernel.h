/* Facts about the running kernel that decide whether, and how, the BPF programs can be loaded.
 *
 * The two checks come before loading, so that the user gets a cause and a remedy in place of an
 * error number from libbpf. */
#pragma once

#include "user/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct error *kernel_check_privileges(void);
struct error *kernel_check_btf(void);

/* The inode of our pid namespace; 0 for the initial one. */
uint32_t kernel_pid_namespace(void);

/* Whether a process could have a shadow stack here. */
bool kernel_has_shadow_stacks(void);
